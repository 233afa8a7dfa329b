// The socket is polled, because libuv's own writes would raise SIGPIPE.
#include "os/channel.h"

#include <stdlib.h>
#include <unistd.h>

#include "os/process.h"

struct Channel {
    uv_poll_t poll;
    int socket;
    ChannelHandlers handlers;
    Buffer outbox;
    size_t sent; // of the outbox
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void flush(Channel *channel) {
    Buffer *outbox = &channel->outbox;
    for (ptrdiff_t size = 1; size > 0 && channel->sent < outbox->size;) {
        size = channel_send(channel->socket, slice_from(buffer_slice(outbox), channel->sent));
        channel->sent = size == CHANNEL_CLOSED ? outbox->size : channel->sent + (size_t)size;
    }
    if (channel->sent == outbox->size) {
        buffer_free(outbox);
        channel->sent = 0;
    }
    uv_poll_start(&channel->poll, UV_READABLE | (outbox->size ? UV_WRITABLE : 0), on_poll);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    Channel *channel = poll->data;
    if (status >= 0 && events & UV_WRITABLE) flush(channel);
    if (status >= 0 && !(events & UV_READABLE)) return;
    char bytes[1 << 16];
    ptrdiff_t size =
        status < 0 ? CHANNEL_CLOSED : channel_receive(channel->socket, bytes, sizeof bytes);
    if (size == CHANNEL_CLOSED)
        channel->handlers.on_end(channel->handlers.user);
    else if (size)
        channel->handlers.on_bytes(channel->handlers.user, (Slice){bytes, (size_t)size});
}

Channel *channel_open(uv_loop_t *loop, int end, ChannelHandlers handlers, Error *error) {
    Channel *channel = calloc(1, sizeof *channel);
    int status = channel ? uv_poll_init_socket(loop, &channel->poll, end) : UV_ENOMEM;
    if (status < 0) {
        close(end);
        free(channel);
        error_set(error, status == UV_ENOMEM ? ERROR_MEMORY : ERROR_SYSTEM,
                  "cannot watch a worker process: %s", uv_strerror(status));
        return NULL;
    }
    channel->poll.data = channel;
    channel->socket = end;
    channel->handlers = handlers;
    flush(channel);
    return channel;
}

bool channel_write(Channel *channel, Buffer *bytes) {
    if (channel->outbox.size) {
        buffer_append_slice(&channel->outbox, buffer_slice(bytes));
        buffer_free(bytes);
    } else {
        channel->outbox = *bytes;
        *bytes = (Buffer){0};
    }
    if (channel->outbox.failed) return false;
    flush(channel);
    return true;
}

static void on_closed(uv_handle_t *handle) {
    Channel *channel = handle->data;
    close(channel->socket);
    buffer_free(&channel->outbox);
    free(channel);
}

void channel_close(Channel *channel) {
    uv_close((uv_handle_t *)&channel->poll, on_closed);
}
