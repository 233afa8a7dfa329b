// One thread reads the channel, so that a cancellation arrives while the other is computing.
#include "worker/worker.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "base/log.h"
#include "os/process.h"

enum { PROGRESS_INTERVAL_NS = 250000000, READ_BYTES = 1 << 16 };

typedef struct {
    int channel;
    _Atomic uint64_t cancelled; // the highest id that is no longer wanted

    uv_mutex_t lock;
    uv_cond_t arrived;
    Buffer inbox; // whole frames, waiting for the main thread
    bool closed;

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
    while (!worker->inbox.size && !worker->closed) uv_cond_wait(&worker->arrived, &worker->lock);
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

static void serve(Worker *worker, Runtime *runtime, EngineLoader *load_engine, const Frame *frame) {
    worker->id = frame->id;
    worker->reported.phase = PHASE_COUNT;
    Event failure = {.kind = EVENT_ERROR};
    Load load;
    Request request = {0};
    if (!runtime->sink.emit && frame_get_load(frame, &load, &failure.error))
        runtime_load(runtime, &load, load_engine, (Sink){emit, report_progress, worker});
    else if (runtime->sink.emit && frame_get_request(frame, &request, &failure.error))
        runtime_serve(runtime, &request);
    else
        emit(worker, &failure, false);
    request_free(&request);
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
    Runtime runtime = {0};
    for (Buffer frames; (frames = await_frames(&worker)).size; buffer_free(&frames)) {
        Frame frame;
        for (Slice left = buffer_slice(&frames); frame_peek(left, &frame, &error) && frame.size;
             left = slice_from(left, frame.size))
            serve(&worker, &runtime, load_engine, &frame);
    }
    uv_thread_join(&reader);
    runtime_free(&runtime);
    buffer_free(&worker.outbox);
    return EXIT_SUCCESS;
}
