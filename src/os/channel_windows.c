#include "os/channel.h"

#include <limits.h>
#include <stdlib.h>

struct Channel {
    uv_pipe_t pipe;
    ChannelHandlers handlers;
    char inbox[1 << 16];
};

typedef struct {
    uv_write_t request;
    Buffer bytes;
} Write;

static void give_room(uv_handle_t *handle, size_t suggested, uv_buf_t *room) {
    (void)suggested;
    Channel *channel = handle->data;
    *room = uv_buf_init(channel->inbox, sizeof channel->inbox);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *room) {
    Channel *channel = stream->data;
    if (size < 0)
        channel->handlers.on_end(channel->handlers.user);
    else if (size)
        channel->handlers.on_bytes(channel->handlers.user, (Slice){room->base, (size_t)size});
}

Channel *channel_open(uv_loop_t *loop, int end, ChannelHandlers handlers, Error *error) {
    Channel *channel = calloc(1, sizeof *channel);
    uv_file file = channel ? uv_open_osfhandle(LongToHandle(end)) : -1;
    if (file < 0) {
        CloseHandle(LongToHandle(end));
        free(channel);
        error_out_of_memory(error);
        return NULL;
    }
    uv_pipe_init(loop, &channel->pipe, false);
    channel->pipe.data = channel;
    channel->handlers = handlers;
    int status = uv_pipe_open(&channel->pipe, file);
    if (status < 0) {
        uv_fs_t fs;
        uv_fs_close(NULL, &fs, file, NULL);
        uv_fs_req_cleanup(&fs);
    } else {
        status = uv_read_start((uv_stream_t *)&channel->pipe, give_room, on_read);
    }
    if (status >= 0) return channel;
    channel_close(channel);
    error_set(error, ERROR_SYSTEM, "cannot watch a worker process: %s", uv_strerror(status));
    return NULL;
}

static void on_written(uv_write_t *request, int status) {
    (void)status;
    Write *write = (Write *)request;
    buffer_free(&write->bytes);
    free(write);
}

bool channel_write(Channel *channel, Buffer *bytes) {
    if (!bytes->size && !bytes->failed) return true;
    Write *write = bytes->failed || bytes->size > UINT_MAX ? NULL : malloc(sizeof *write);
    if (!write) {
        buffer_free(bytes);
        return false;
    }
    write->bytes = *bytes;
    *bytes = (Buffer){0};
    uv_buf_t from = uv_buf_init(write->bytes.data, (unsigned)write->bytes.size);
    int status = uv_write(&write->request, (uv_stream_t *)&channel->pipe, &from, 1, on_written);
    if (status < 0) on_written(&write->request, status);
    return status != UV_ENOMEM && status != UV_ENOBUFS;
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void channel_close(Channel *channel) {
    uv_close((uv_handle_t *)&channel->pipe, on_closed);
}
