// The host's end of one worker process: frames out, events in, and its death.
#pragma once

#include <uv.h>

#include "protocol/frame.h"

typedef struct Link Link;

typedef struct {
    void (*on_event)(void *user, uint64_t id, const Event *event);
    // Comes at most once. `how` completes "the worker ...". The link must still be closed.
    void (*on_death)(void *user, const char *how);
    void *user;
} LinkHandlers;

Link *link_start(uv_loop_t *loop, const char *program, LinkHandlers handlers, Error *error);
// Kills the worker and collects it in the background. No handler is called after this.
void link_close(Link *link);
int link_pid(const Link *link);

// Put frames in the outbox, then flush. A failure to send shows later, as a death.
Buffer *link_outbox(Link *link);
void link_flush(Link *link);
