#include "server/survey.h"

#include <stdlib.h>

#include "base/log.h"
#include "format/json.h"
#include "runtimes/flm.h"
#include "server/models.h"
#include "store/store.h"

enum {
    FRESH_MS = 2000,
    FLM_PATIENCE_MS = 2000, // of a list
    FLM_REST_FACTOR = 30,   // flm rests this many times as long as it took
    STACK_BYTES = 8 << 20,
};

// A piece of work on a thread of its own. What it works on is the thread's until it is joined.
typedef struct {
    uv_async_t finished;
    uv_thread_t thread;
    bool is_running, has_thread;
} Task;

typedef struct {
    bool lists;
    Builds flm; // with no more than flm's latest answer
    Builds builds;
    json_t *list;
    Error error;
} Look;

struct Survey {
    const ServerSettings *settings;
    Task looking, asking; // the second asks flm
    uv_timer_t patience;  // runs while lists wait for flm
    int open_handles;
    bool wants_refresh, is_closing;
    Look look;
    Builds answer, flm;             // what flm is about to say, and said last
    SurveyWaiter *served, *waiting; // by the present look, and for the next
    Builds builds;
    uint64_t looked_at, asked_at, flm_due_at;
};

static void task_start(Task *task, uv_thread_cb work, Survey *survey, Error *error) {
    uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, STACK_BYTES};
    int status = uv_thread_create_ex(&task->thread, &options, work, survey);
    task->is_running = true;
    task->has_thread = status == 0;
    if (task->has_thread) return;
    error_set(error, ERROR_SYSTEM, "cannot look for models: %s", uv_strerror(status));
    uv_async_send(&task->finished);
}

// The own model's files may have gone since the start, which is no reason to fail the list.
static bool add_own_model(const ServerSettings *settings, Look *look) {
    const Model *own = settings->model;
    if (!own || !own->variant_count || models_entry(look->list, own->name)) return true;
    json_t *entry = store_describe(settings->supervisor.home, &look->builds, own->variants[0].path,
                                   &look->error);
    if (!entry) return look->error.code != ERROR_MEMORY;
    return (json_array_insert_new(look->list, 0, entry) == 0 &&
            json_object_set_new(entry, "name", json_text(slice_of(own->name))) == 0) ||
           FAIL_MEMORY(&look->error);
}

static void look_around(void *user) {
    Survey *survey = user;
    Look *look = &survey->look;
    bool ok = builds_find(&look->builds, &look->error) &&
              builds_recall_flm(&look->builds, &look->flm, &look->error);
    if (!ok) builds_free(&look->builds);
    if (ok && look->lists)
        look->list = store_list(survey->settings->supervisor.home, &look->builds, &look->error);
    if (look->list && !add_own_model(survey->settings, look)) {
        json_decref(look->list);
        look->list = NULL;
    }
    uv_async_send(&survey->looking.finished);
}

static void ask_flm(void *user) {
    Survey *survey = user;
    survey->answer.flm_models =
        flm_list_installed(FLM_PATIENCE_SECONDS, &survey->answer.flm_problem);
    uv_async_send(&survey->asking.finished);
}

// Where the list points to the waiter, or else its end.
static SurveyWaiter **link_to(SurveyWaiter **link, const SurveyWaiter *waiter) {
    while (*link && *link != waiter) link = &(*link)->next;
    return link;
}

static void take_waiters(Survey *survey) {
    for (SurveyWaiter **link = &survey->waiting, *waiter; (waiter = *link);) {
        if (survey->asking.is_running && !waiter->is_for_list) {
            link = &waiter->next;
            continue;
        }
        *link = waiter->next;
        waiter->next = NULL;
        *link_to(&survey->served, NULL) = waiter;
    }
}

static void on_closed(uv_handle_t *handle) {
    Survey *survey = handle->data;
    if (--survey->open_handles) return;
    builds_free(&survey->builds);
    builds_free(&survey->flm);
    free(survey);
}

// Begins whatever can begin now.
static void proceed(Survey *survey) {
    if (survey->looking.is_running || uv_is_active((uv_handle_t *)&survey->patience)) return;
    if (survey->is_closing) {
        if (survey->asking.is_running) return;
        uv_close((uv_handle_t *)&survey->looking.finished, on_closed);
        uv_close((uv_handle_t *)&survey->asking.finished, on_closed);
        uv_close((uv_handle_t *)&survey->patience, on_closed);
        return;
    }
    take_waiters(survey);
    if (!survey->served && (survey->asking.is_running || !survey->wants_refresh)) return;
    survey->wants_refresh = survey->asking.is_running;
    survey->look = (Look){.lists = survey->served, .flm = survey->flm};
    json_incref(survey->flm.flm_models);
    task_start(&survey->looking, look_around, survey, &survey->look.error);
}

static void on_impatient(uv_timer_t *patience) {
    proceed(patience->data);
}

static void begin(Survey *survey) {
    uint64_t now = uv_now(survey->patience.loop);
    if (!survey->asking.is_running && now >= survey->flm_due_at) {
        survey->asked_at = now;
        survey->answer = (Builds){0};
        task_start(&survey->asking, ask_flm, survey, &survey->answer.flm_problem);
        uv_timer_start(&survey->patience, on_impatient, FLM_PATIENCE_MS, 0);
    }
    proceed(survey);
}

static void on_answered(uv_async_t *handle) {
    Survey *survey = handle->data;
    if (survey->asking.has_thread) uv_thread_join(&survey->asking.thread);
    survey->asking.is_running = false;
    uv_timer_stop(&survey->patience);
    if (survey->answer.flm_models) survey->answer.flm_problem = (Error){0};
    if (survey->answer.flm_problem.code && !survey->flm.flm_problem.code)
        log_line("cannot list FastFlowLM's models: %s", survey->answer.flm_problem.message);
    builds_free(&survey->flm);
    survey->flm = survey->answer;
    uint64_t now = uv_now(handle->loop);
    survey->flm_due_at = now + MAX(FRESH_MS, (now - survey->asked_at) * FLM_REST_FACTOR);
    proceed(survey);
}

static void on_looked(uv_async_t *handle) {
    Survey *survey = handle->data;
    Look *look = &survey->look;
    if (survey->looking.has_thread) uv_thread_join(&survey->looking.thread);
    if (look->builds.catalog) {
        builds_free(&survey->builds);
        survey->builds = look->builds;
        survey->looked_at = uv_now(handle->loop);
    }
    while (survey->served) {
        SurveyWaiter *waiter = survey->served;
        survey->served = waiter->next;
        waiter->on_done(waiter->user, look->list, &look->error);
    }
    json_decref(look->list);
    builds_free(&look->flm);
    survey->looking.is_running = false;
    proceed(survey);
}

Survey *survey_create(uv_loop_t *loop, const ServerSettings *settings, Error *error) {
    Survey *survey = calloc(1, sizeof *survey);
    int status = survey ? uv_async_init(loop, &survey->looking.finished, on_looked) : UV_ENOMEM;
    if (status < 0) {
        error_set(error, ERROR_SYSTEM, "cannot start: %s", uv_strerror(status));
        free(survey);
        return NULL;
    }
    // Only a loop's first can fail.
    uv_async_init(loop, &survey->asking.finished, on_answered);
    uv_timer_init(loop, &survey->patience);
    survey->looking.finished.data = survey->asking.finished.data = survey->patience.data = survey;
    survey->open_handles = 3;
    survey->settings = settings;
    return survey;
}

void survey_close(Survey *survey) {
    survey->is_closing = true;
    proceed(survey);
}

void survey_wait(Survey *survey, SurveyWaiter *waiter) {
    waiter->next = NULL;
    *link_to(&survey->waiting, NULL) = waiter;
    begin(survey);
}

void survey_cancel(Survey *survey, SurveyWaiter *waiter) {
    SurveyWaiter **link = link_to(&survey->served, waiter);
    if (!*link) link = link_to(&survey->waiting, waiter);
    if (*link) *link = waiter->next;
}

bool survey_has_looked(const Survey *survey) {
    return survey->builds.flm_models || survey->builds.flm_problem.code;
}

const Builds *survey_builds(const Survey *survey) {
    return &survey->builds;
}

void survey_refresh(Survey *survey) {
    if (survey->looking.is_running || uv_now(survey->patience.loop) - survey->looked_at < FRESH_MS)
        return;
    survey->wants_refresh = true;
    begin(survey);
}
