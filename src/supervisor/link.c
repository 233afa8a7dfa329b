#include "supervisor/link.h"

#include <stdlib.h>

#include "os/process.h"

// Without a SIGCHLD handler, a dead worker is collected by polling. One that a driver has made
// unkillable is looked at now and then, and does not keep the loop alive.
enum { READ_BYTES = 1 << 16, QUICK_POLL_MS = 2, QUICK_POLLS = 500, SLOW_POLL_MS = 5000 };

struct Link {
    Process process;
    LinkHandlers handlers;
    uv_poll_t poll;
    uv_timer_t reaper;
    int open_handles;
    Buffer inbox, outbox;
    size_t sent; // of the outbox
    unsigned polls;
    bool hung_up, reaped, death_told, closed;
    char how[128];
};

static void on_handle_closed(uv_handle_t *handle) {
    Link *link = handle->data;
    if (handle == (uv_handle_t *)&link->poll) channel_close(link->process.channel);
    if (--link->open_handles) return;
    buffer_free(&link->inbox);
    buffer_free(&link->outbox);
    free(link);
}

static void on_reaper(uv_timer_t *timer) {
    Link *link = timer->data;
    char how[sizeof link->how] = "closed its channel";
    if (!link->reaped) link->reaped = process_reap(&link->process, how, sizeof how);
    bool overdue = ++link->polls == QUICK_POLLS;
    if ((link->reaped || overdue) && !link->closed && !link->death_told) {
        link->death_told = true;
        link->handlers.on_death(link->handlers.user, link->how[0] ? link->how : how);
    }
    if (link->reaped && link->closed) {
        uv_close((uv_handle_t *)timer, on_handle_closed);
    } else if (overdue) {
        uv_timer_set_repeat(timer, SLOW_POLL_MS);
        uv_unref((uv_handle_t *)timer);
    }
}

// `how` is NULL if the exit status will tell.
static void hang_up(Link *link, const char *how) {
    if (link->hung_up) return;
    link->hung_up = true;
    if (how) snprintf(link->how, sizeof link->how, "%s", how);
    process_kill(&link->process); // one that is dying already keeps its own status
    uv_close((uv_handle_t *)&link->poll, on_handle_closed);
    uv_timer_start(&link->reaper, on_reaper, 0, QUICK_POLL_MS);
}

static void deliver(Link *link) {
    Slice left = buffer_slice(&link->inbox);
    while (!link->hung_up) {
        Frame frame;
        Event event;
        Arena arena = {0};
        Error error;
        bool ok = frame_peek(left, &frame, &error);
        if (ok && !frame.size) break;
        if (ok && frame_get_event(&frame, &event, &arena, &error))
            link->handlers.on_event(link->handlers.user, frame.id, &event);
        else
            hang_up(link, "sent a garbled message");
        arena_free(&arena);
        left = slice_from(left, frame.size);
    }
    buffer_drop_front(&link->inbox, link->inbox.size - left.size);
}

static void receive(Link *link) {
    char *space = buffer_reserve(&link->inbox, READ_BYTES);
    ptrdiff_t size = space ? channel_receive(link->process.channel, space, READ_BYTES) : 0;
    if (!space || size == CHANNEL_CLOSED) {
        hang_up(link, space ? NULL : "sent more than there is memory for");
        return;
    }
    link->inbox.size += (size_t)size;
    deliver(link);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    Link *link = poll->data;
    if (status < 0)
        hang_up(link, NULL);
    else if (events & UV_READABLE)
        receive(link);
    if (status >= 0 && events & UV_WRITABLE) link_flush(link);
}

void link_flush(Link *link) {
    if (link->outbox.failed) hang_up(link, "could not be sent its request, for lack of memory");
    for (ptrdiff_t size = 1; !link->hung_up && size > 0 && link->sent < link->outbox.size;) {
        size = channel_send(link->process.channel,
                            slice_from(buffer_slice(&link->outbox), link->sent));
        // If the channel is closed, reading will find that out, after the worker's last words.
        link->sent = size == CHANNEL_CLOSED ? link->outbox.size : link->sent + (size_t)size;
    }
    if (link->hung_up) return;
    if (link->sent == link->outbox.size) {
        buffer_free(&link->outbox);
        link->sent = 0;
    }
    uv_poll_start(&link->poll, UV_READABLE | (link->outbox.size ? UV_WRITABLE : 0), on_poll);
}

Link *link_start(uv_loop_t *loop, const char *program, LinkHandlers handlers, Error *error) {
    Link *link = calloc(1, sizeof *link);
    if (!link) error_out_of_memory(error);
    if (!link || !process_start(&link->process, program, WORKER_ARGUMENT, error)) {
        free(link);
        return NULL;
    }
    link->handlers = handlers;
    link->poll.data = link->reaper.data = link;
    uv_timer_init(loop, &link->reaper);
    int status = uv_poll_init_socket(loop, &link->poll, link->process.channel);
    link->open_handles = status < 0 ? 1 : 2;
    if (status >= 0) return link;
    channel_close(link->process.channel);
    process_kill(&link->process);
    link->hung_up = link->closed = true;
    uv_timer_start(&link->reaper, on_reaper, 0, QUICK_POLL_MS);
    error_set(error, ERROR_SYSTEM, "cannot watch a worker process: %s", uv_strerror(status));
    return NULL;
}

void link_close(Link *link) {
    link->closed = true;
    hang_up(link, NULL);
}

int link_pid(const Link *link) {
    return link->process.pid;
}

Buffer *link_outbox(Link *link) {
    return &link->outbox;
}
