#include <stdatomic.h>
#include <uv.h>

#include "harness.h"
#include "ops/pool.h"

enum { MOST_TASKS = 64, MOST_THREADS = 5 };

typedef struct {
    int runs[MOST_TASKS];
    atomic_int inside[MOST_THREADS], clashes;
    unsigned nap_ms;
} Tally;

static void count_task(void *context, size_t index, unsigned thread) {
    Tally *tally = context;
    if (tally->inside[thread]++) tally->clashes++;
    tally->runs[index]++;
    if (tally->nap_ms) uv_sleep(thread ? 4 * tally->nap_ms : tally->nap_ms);
    tally->inside[thread]--;
}

// Naps and pauses outlast the spinning, so that both sides have to be woken.
TEST(each_task_runs_once_before_the_loop_returns) {
    for (unsigned threads = 1; threads <= MOST_THREADS; threads++) {
        Error error;
        Pool *pool = pool_create(threads, (Heartbeat){0}, &error);
        assert_non_null(pool);
        for (size_t round = 0; round < 2000; round++) {
            Tally tally = {.nap_ms = round % 640 == 5 ? 2 : 0};
            size_t count = round % MOST_TASKS;
            if (tally.nap_ms) uv_sleep(10);
            assert_true(pool_run(pool, count, count_task, &tally));
            for (size_t i = 0; i < MOST_TASKS; i++) assert_int_equal(tally.runs[i], i < count);
            assert_int_equal(tally.clashes, 0);
        }
        pool_free(pool);
    }
}

static bool count_down(void *user) {
    int *beats_left = user;
    return --*beats_left > 0;
}

TEST(the_heartbeat_can_abandon_one_loop) {
    Error error;
    int beats_left = 3;
    Pool *pool = pool_create(1, (Heartbeat){.beat = count_down, .user = &beats_left}, &error);
    Tally tally = {0};
    assert_false(pool_run(pool, MOST_TASKS, count_task, &tally));
    for (size_t i = 0; i < MOST_TASKS; i++) assert_int_equal(tally.runs[i], i < 3);
    beats_left = MOST_TASKS + 1;
    assert_true(pool_run(pool, MOST_TASKS, count_task, &tally));
    assert_int_equal(tally.runs[MOST_TASKS - 1], 1);
    pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_before_the_loop_returns),
        cmocka_unit_test(the_heartbeat_can_abandon_one_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
