// One thread reads the channel, so that a cancellation arrives while the other is computing.
#include "worker/worker.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "base/log.h"
#include "os/process.h"
#include "protocol/location.h"
#include "vendor/vendor.h"

enum { PROGRESS_INTERVAL_NS = 250000000, WATCH_INTERVAL_NS = 500000000, READ_BYTES = 1 << 16 };

typedef struct {
    int channel;
    _Atomic uint64_t cancelled; // the highest id that is no longer wanted

    uv_mutex_t lock;
    uv_cond_t arrived;
    Buffer inbox; // whole frames, waiting for the main thread
    bool closed;

    // One of the two is loaded.
    Runtime runtime;
    Vendor vendor;

    uint64_t id; // being served
    Buffer outbox;
    Progress reported;
    uint64_t reported_at;
} Worker;

// Returns false if the bytes are not frames.
static bool sort_frames(Worker *worker, Buffer *received) {
    Frame frame;
    Error error;
    while (frame_peek(buffer_slice(received), &frame, &error)) {
        if (!frame.size) return true;
        uv_mutex_lock(&worker->lock);
        if (frame.kind == FRAME_CANCEL)
            worker->cancelled = frame.id;
        else
            buffer_append(&worker->inbox, received->data, frame.size);
        bool failed = worker->inbox.failed;
        uv_cond_signal(&worker->arrived);
        uv_mutex_unlock(&worker->lock);
        if (failed) return false;
        buffer_drop_front(received, frame.size);
        if (!received->size) buffer_free(received);
    }
    log_line("%s", error.message);
    return false;
}

static void read_channel(void *argument) {
    Worker *worker = argument;
    Buffer received = {0};
    for (char *space; (space = buffer_reserve(&received, READ_BYTES));) {
        ptrdiff_t size = channel_receive(worker->channel, space, READ_BYTES);
        if (size == CHANNEL_CLOSED) break;
        received.size += (size_t)size;
        if (!sort_frames(worker, &received)) break;
    }
    buffer_free(&received);
    uv_mutex_lock(&worker->lock);
    worker->closed = true;
    worker->cancelled = UINT64_MAX;
    uv_cond_signal(&worker->arrived);
    uv_mutex_unlock(&worker->lock);
}

// Returns an empty buffer once the channel is closed.
static Buffer await_frames(Worker *worker) {
    uv_mutex_lock(&worker->lock);
    while (!worker->inbox.size && !worker->closed) {
        if (!worker->vendor.program) {
            uv_cond_wait(&worker->arrived, &worker->lock);
        } else if (uv_cond_timedwait(&worker->arrived, &worker->lock, WATCH_INTERVAL_NS) < 0) {
            uv_mutex_unlock(&worker->lock);
            vendor_watch(&worker->vendor);
            uv_mutex_lock(&worker->lock);
        }
    }
    Buffer frames = worker->inbox;
    worker->inbox = (Buffer){0};
    uv_mutex_unlock(&worker->lock);
    return frames;
}

static bool emit(void *user, const Event *event, bool more) {
    Worker *worker = user;
    frame_put_event(&worker->outbox, worker->id, event);
    if (worker->outbox.failed) _Exit(EXIT_FAILURE); // a gap in the stream would be worse
    for (Slice left = buffer_slice(&worker->outbox); !more && left.size;) {
        ptrdiff_t sent = channel_send(worker->channel, left);
        left = slice_from(left, sent == CHANNEL_CLOSED ? left.size : (size_t)sent);
    }
    if (!more) buffer_truncate(&worker->outbox, 0);
    worker->reported_at = uv_hrtime();
    return worker->id > worker->cancelled;
}

static bool report_progress(void *user, Progress progress) {
    Worker *worker = user;
    if (progress.phase == worker->reported.phase &&
        progress.deadline == worker->reported.deadline &&
        uv_hrtime() - worker->reported_at < PROGRESS_INTERVAL_NS)
        return worker->id > worker->cancelled;
    worker->reported = progress;
    return emit(worker, &(Event){.kind = EVENT_PROGRESS, .progress = progress}, false);
}

static bool load(Worker *worker, EngineLoader *load_engine, const Frame *frame, Error *error) {
    Load load;
    if (!frame_get_load(frame, &load, error)) return false;
    Sink sink = {emit, report_progress, worker};
    if (location_engine(load.path.data) == ENGINE_VENDOR)
        vendor_load(&worker->vendor, &load, load_engine, sink);
    else
        runtime_load(&worker->runtime, &load, load_engine, sink);
    return true;
}

static bool answer(Worker *worker, const Frame *frame, Error *error) {
    Request request;
    bool ok = frame_get_request(frame, &request, error);
    if (ok && worker->vendor.sink.emit)
        vendor_serve(&worker->vendor, &request);
    else if (ok)
        runtime_serve(&worker->runtime, &request);
    request_free(&request);
    return ok;
}

static void serve(Worker *worker, EngineLoader *load_engine, const Frame *frame) {
    worker->id = frame->id;
    worker->reported.phase = PHASE_COUNT;
    Event failure = {.kind = EVENT_ERROR};
    bool is_loaded = worker->runtime.sink.emit || worker->vendor.sink.emit;
    if (is_loaded ? !answer(worker, frame, &failure.error)
                  : !load(worker, load_engine, frame, &failure.error))
        emit(worker, &failure, false);
}

int worker_main(EngineLoader *load_engine) {
    Worker worker = {0};
    Error error;
    uv_thread_t reader;
    if (!process_join_parent(&worker.channel, &error)) {
        log_line("%s", error.message);
        return 2;
    }
    if (uv_mutex_init(&worker.lock) < 0 || uv_cond_init(&worker.arrived) < 0 ||
        uv_thread_create(&reader, read_channel, &worker) < 0)
        return EXIT_FAILURE;
    for (Buffer frames; (frames = await_frames(&worker)).size; buffer_free(&frames)) {
        Frame frame;
        for (Slice left = buffer_slice(&frames); frame_peek(left, &frame, &error) && frame.size;
             left = slice_from(left, frame.size))
            serve(&worker, load_engine, &frame);
    }
    uv_thread_join(&reader);
    runtime_free(&worker.runtime);
    vendor_free(&worker.vendor);
    buffer_free(&worker.outbox);
    return EXIT_SUCCESS;
}
