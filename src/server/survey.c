#include "server/survey.h"

#include <stdlib.h>

#include "base/log.h"
#include "format/json.h"
#include "server/models.h"
#include "store/store.h"

enum {
    FRESH_MS = 2000,
    FLM_REST_FACTOR =
        30, // flm rests this many times as long as it took, so a hung one costs little
    STACK_BYTES = 8 << 20,
};

// The thread's own until it is joined.
typedef struct {
    bool asks_flm, lists;
    uint64_t flm_ms;
    Builds builds;
    json_t *list;
    Error error;
} Look;

struct Survey {
    const ServerSettings *settings;
    uv_async_t finished;
    uv_thread_t thread;
    bool is_looking, has_thread, is_closing;
    Look look;
    SurveyWaiter *served, *waiting; // by the present look, and for the next
    Builds builds;
    uint64_t looked_at, flm_due_at;
};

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
    bool ok = builds_find(&look->builds, &look->error);
    uint64_t start = uv_hrtime();
    ok =
        ok && builds_add_flms(&look->builds, look->asks_flm ? NULL : &survey->builds, &look->error);
    look->flm_ms = (uv_hrtime() - start) / 1000000;
    if (!ok) builds_free(&look->builds);
    if (ok && look->lists)
        look->list = store_list(survey->settings->supervisor.home, &look->builds, &look->error);
    if (look->list && !add_own_model(survey->settings, look)) {
        json_decref(look->list);
        look->list = NULL;
    }
    uv_async_send(&survey->finished);
}

static void begin(Survey *survey) {
    if (survey->is_looking) return;
    survey->is_looking = true;
    survey->served = survey->waiting;
    survey->waiting = NULL;
    survey->look = (Look){.asks_flm = uv_now(survey->finished.loop) >= survey->flm_due_at,
                          .lists = survey->served};
    uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, STACK_BYTES};
    int status = uv_thread_create_ex(&survey->thread, &options, look_around, survey);
    survey->has_thread = status == 0;
    if (survey->has_thread) return;
    error_set(&survey->look.error, ERROR_SYSTEM, "cannot look for models: %s", uv_strerror(status));
    uv_async_send(&survey->finished);
}

static void keep_findings(Survey *survey) {
    Look *look = &survey->look;
    if (!look->builds.catalog) return;
    if (look->builds.flm_problem.code && !survey->builds.flm_problem.code)
        log_line("cannot list FastFlowLM's models: %s", look->builds.flm_problem.message);
    builds_free(&survey->builds);
    survey->builds = look->builds;
    survey->looked_at = uv_now(survey->finished.loop);
    if (look->asks_flm)
        survey->flm_due_at = survey->looked_at + MAX(FRESH_MS, look->flm_ms * FLM_REST_FACTOR);
}

static void on_closed(uv_handle_t *handle) {
    Survey *survey = handle->data;
    builds_free(&survey->builds);
    free(survey);
}

static void on_finished(uv_async_t *handle) {
    Survey *survey = handle->data;
    if (survey->has_thread) uv_thread_join(&survey->thread);
    keep_findings(survey);
    while (survey->served) {
        SurveyWaiter *waiter = survey->served;
        survey->served = waiter->next;
        waiter->on_done(waiter->user, survey->look.list, &survey->look.error);
    }
    json_decref(survey->look.list);
    survey->is_looking = false;
    if (survey->is_closing)
        survey_close(survey);
    else if (survey->waiting)
        begin(survey);
}

Survey *survey_create(uv_loop_t *loop, const ServerSettings *settings, Error *error) {
    Survey *survey = calloc(1, sizeof *survey);
    int status = survey ? uv_async_init(loop, &survey->finished, on_finished) : UV_ENOMEM;
    if (status < 0) {
        error_set(error, ERROR_SYSTEM, "cannot start: %s", uv_strerror(status));
        free(survey);
        return NULL;
    }
    survey->settings = settings;
    survey->finished.data = survey;
    return survey;
}

void survey_close(Survey *survey) {
    survey->is_closing = true;
    if (!survey->is_looking) uv_close((uv_handle_t *)&survey->finished, on_closed);
}

// Where the list points to the waiter, or else its end.
static SurveyWaiter **link_to(SurveyWaiter **link, const SurveyWaiter *waiter) {
    while (*link && *link != waiter) link = &(*link)->next;
    return link;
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
    return survey->builds.catalog;
}

const Builds *survey_builds(const Survey *survey) {
    return &survey->builds;
}

void survey_refresh(Survey *survey) {
    if (uv_now(survey->finished.loop) - survey->looked_at >= FRESH_MS) begin(survey);
}
