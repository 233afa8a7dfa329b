// A worker's life: load, self-check, requests, and the ways in which it ends.
#include <stdio.h>

#include "os/clock.h"
#include "supervisor/internal.h"
#include "supervisor/records.h"

// Silence is counted in ticks of the host's own timer, so time in which the host did not run
// either, as when the machine sleeps, does not count. The readers of tokenizers and prompts report
// no progress, so a load and a large request get longer.
enum { STALL_SECONDS = 10, LOAD_STALL_SECONDS = 15, REQUEST_BYTES_PER_SECOND = 1 << 20 };

static void proceed(Station *station);

static VerdictId verdict_of(const Station *station) {
    // We cannot see a vendor's files, so there is no telling when its verdict would lapse.
    const char *path = station->model.variants[station->variant].path;
    const char *home = location_engine(path) == ENGINE_VENDOR ? NULL : station->supervisor->home;
    return (VerdictId){home, station->key, &station->supervisor->load, station->driver};
}

Station *station_find(const Supervisor *supervisor, uint64_t key) {
    Station *station = supervisor->stations;
    while (station && station->key != key) station = station->next;
    return station;
}

bool station_is_working(const Station *station) {
    return station->state != STATION_EMPTY && station->state != STATION_IDLE;
}

static Job *detach(Station *station) {
    Job *job = station->job;
    station->job = NULL;
    station->used_at = uv_now(station->supervisor->loop);
    supervisor_wake(station->supervisor);
    if (!job) return NULL;
    job->station = NULL;
    job_start_clock(job, NULL);
    return job;
}

void station_unload(Station *station) {
    if (station->link) link_close(station->link);
    station->link = NULL;
    station->state = STATION_EMPTY;
    station->checked = false;
}

static void fail(Station *station, FaultKind fault, const Error *error) {
    bool was_working = station->state != STATION_IDLE;
    station_unload(station);
    verdict_forget(verdict_of(station));
    Job *job = detach(station);
    if (was_working)
        failover_fault(station, job, fault, error);
    else
        failover_idle_death(station, error);
}

static void on_death(void *user, const char *how) {
    Error error;
    error_set(&error, ERROR_FAULT, "its worker crashed: it %s", how);
    fail(user, FAULT_CRASH, &error);
}

void station_tick(Station *station) {
    unsigned allowed = MAX(station->allowed_seconds, station->deadline);
    if (++station->silent_seconds <= allowed) return;
    Error error;
    error_set(&error, ERROR_FAULT, "its worker stalled: no progress for %u seconds", allowed);
    fail(station, FAULT_STALL, &error);
}

static void mark_checked(Station *station) {
    station->checked = true;
    station->slept_ms_at_check = clock_slept_ms();
}

static void pass_check(Station *station, Slice measurements) {
    verdict_save(verdict_of(station), measurements);
    mark_checked(station);
    station->rest_until = 0;
}

static void on_done(Station *station, const Event *event) {
    StationState finished = station->state;
    station->state = STATION_IDLE;
    if (finished == STATION_LOADING) {
        station->context_length = event->done.usage.prompt.context_length;
        snprintf(station->device, sizeof station->device, "%.*s", SLICE_ARGS(event->done.device));
        snprintf(station->driver, sizeof station->driver, "%.*s", SLICE_ARGS(event->done.driver));
        if (station->supervisor->load.no_self_check) station->rest_until = 0;
        // After a fault, a verdict that another process has stored since is not enough.
        if (!station->faults && verdict_holds(verdict_of(station))) mark_checked(station);
    } else if (finished == STATION_CHECKING) {
        pass_check(station, event->text);
    }
    if (finished != STATION_SERVING && station->job) {
        proceed(station);
        return;
    }
    Job *job = detach(station);
    if (job) job_hear(job, event);
}

static void on_error(Station *station, const Event *event) {
    if (event->fault || station->state == STATION_LOADING) {
        fail(station, event->fault ? event->fault : FAULT_LOAD, &event->error);
        return;
    }
    station->state = STATION_IDLE;
    Job *job = detach(station);
    if (job) failover_refusal(job, &event->error);
}

static void on_event(void *user, uint64_t id, const Event *event) {
    Station *station = user;
    // An idle worker speaks only to say that its vendor's server has died.
    bool is_fault = event->kind == EVENT_ERROR && event->fault;
    if (id != station->id || !(station_is_working(station) || is_fault)) return;
    station->silent_seconds = 0;
    if (event->kind == EVENT_START) station->allowed_seconds = STALL_SECONDS;
    if (event->kind == EVENT_PROGRESS) {
        station->phase = event->progress.phase;
        station->deadline = event->progress.deadline;
    }
    // A reply that goes on after a check, which suspicion set off, has passed it.
    if (event->kind == EVENT_TOKEN && station->phase == PHASE_CHECK)
        pass_check(station, slice_of(""));
    if (event->kind == EVENT_TOKEN) station->phase = PHASE_DECODE;
    if (event->kind == EVENT_DONE)
        on_done(station, event);
    else if (event->kind == EVENT_ERROR)
        on_error(station, event);
    else if (station->job)
        job_hear(station->job, event);
}

// Sends the frame that was just put in the outbox, and waits for its answer.
static void await(Station *station, StationState state, Phase phase) {
    Job *job = station->job;
    station->state = state;
    station->phase = phase;
    station->silent_seconds = station->deadline = 0;
    station->allowed_seconds = (phase == PHASE_LOAD ? LOAD_STALL_SECONDS : STALL_SECONDS) +
                               link_outbox(station->link)->size / REQUEST_BYTES_PER_SECOND;
    job_start_clock(job, state == STATION_SERVING ? &job->usage.prefill_ns : &job->usage.load_ns);
    link_flush(station->link);
    supervisor_watch(station->supervisor);
}

static void start_worker(Station *station) {
    Supervisor *supervisor = station->supervisor;
    Error error;
    station->phase = PHASE_LOAD;
    station->link = link_start(supervisor->loop, supervisor->worker_program,
                               (LinkHandlers){on_event, on_death, station}, &error);
    if (!station->link) {
        fail(station, FAULT_LOAD, &error);
        return;
    }
    const Variant *variant = &station->model.variants[station->variant];
    const Variant *companion = model_companion(&station->model, station->variant);
    Load load = {slice_of(variant->path), slice_of(variant->template), .options = supervisor->load};
    load.options.home = supervisor->home;
    if (companion) {
        load.companion_path = slice_of(companion->path);
        load.companion_template = slice_of(companion->template);
    }
    frame_put_load(link_outbox(station->link), ++station->id, &load);
    await(station, STATION_LOADING, PHASE_LOAD);
}

static bool needs_check(const Station *station) {
    const LoadOptions *options = &station->supervisor->load;
    const Job *job = station->job;
    if (options->no_self_check || options->text_only) return false;
    if (!job->load_only && job->request.operation == OPERATION_CHECK) return false;
    return !station->checked || has_slept_since(station->slept_ms_at_check);
}

// Takes the next step towards the job's request.
static void proceed(Station *station) {
    Job *job = station->job;
    if (!station->link) {
        start_worker(station);
    } else if (needs_check(station)) {
        Request check = request_new(OPERATION_CHECK, INPUT_TEXT);
        frame_put_request(link_outbox(station->link), ++station->id, &check);
        await(station, STATION_CHECKING, PHASE_CHECK);
    } else if (job->load_only) {
        job->usage.prompt.context_length = station->context_length;
        Done done = {.device = slice_of(station->device), .driver = slice_of(station->driver)};
        job_hear(detach(station), &(Event){.kind = EVENT_DONE, .text = slice_of(""), .done = done});
    } else {
        frame_put_request(link_outbox(station->link), ++station->id, &job->request);
        await(station, STATION_SERVING, PHASE_PREFILL);
    }
}

void station_take(Station *station, Job *job) {
    station->job = job;
    job->station = station;
    proceed(station);
}

void station_release(Station *station) {
    detach(station);
    // A load or a check runs on: the next job would need it anyway.
    if (station->state != STATION_SERVING) return;
    frame_put_cancel(link_outbox(station->link), station->id);
    link_flush(station->link);
}
