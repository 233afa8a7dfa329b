// The parent's end of a child's channel, on an event loop.
#pragma once

#include <uv.h>

#include "base/buffer.h"
#include "base/error.h"

typedef struct Channel Channel;

typedef struct {
    void (*on_bytes)(void *user, Slice bytes);
    // Comes after all that the child wrote. It must close the channel.
    void (*on_end)(void *user);
    void *user;
} ChannelHandlers;

// Takes over `end`, even if it fails.
Channel *channel_open(uv_loop_t *loop, int end, ChannelHandlers handlers, Error *error);
// Takes over the bytes and leaves the buffer empty. Returns false without memory. If the child has
// gone, reading will find that out, after its last words.
bool channel_write(Channel *channel, Buffer *bytes);
// No handler is called after this.
void channel_close(Channel *channel);
