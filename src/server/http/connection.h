// A client's socket. It serves one request at a time, in order, and logs a line for each.
// Sending never fails and never calls back: a socket that breaks is closed from the loop.
#pragma once

#include <uv.h>

#include "server/http/request.h"

typedef struct Connection Connection;

typedef struct {
    size_t connections;
    uint64_t idle_ms;     // between requests
    uint64_t sender_ms;   // for a request's head, and for any pause in its body
    uint64_t sender_rate; // bytes of body that earn one more second
    uint64_t reader_ms;   // for a client that takes none of its response
} HttpLimits;

typedef struct {
    // The head has arrived. An answer given now refuses the request before its body is read.
    void (*on_head)(void *user, Connection *connection);
    // The body has arrived, and lasts only for this call. Answer now, or call connection_watch.
    void (*on_request)(void *user, Connection *connection);
    // The request cannot be served, and may have no method or path. Answer now.
    void (*on_refusal)(void *user, Connection *connection, int status, const Error *error);
    void *user;
} HttpHandlers;

// For an answer that takes time. Nothing is called once the answer has ended.
typedef struct {
    void (*on_cancel)(void *user, const Error *reason); // must end the answer
    void (*on_drain)(void *user);                       // the backlog is gone; may be NULL
    void *user;
} HttpWatcher;

typedef struct {
    HttpHandlers handlers;
    HttpLimits limits;
    Connection *newest;
    size_t count;
    char scratch[64 << 10]; // for every read
} ConnectionSet;

// Accepts a waiting client. Without memory it returns false, and the client still waits.
bool connections_accept(ConnectionSet *set, uv_stream_t *listener);
// Tells clients with a request under way why, as far as that takes no waiting.
void connections_close(ConnectionSet *set, const Error *reason);

const HttpRequest *connection_request(const Connection *connection);
void connection_watch(Connection *connection, HttpWatcher watcher);
// Bytes sent that the system has not taken yet.
size_t connection_backlog(const Connection *connection);
// Adds to the request's line in the log.
void connection_note(Connection *connection, const char *format, ...) PRINTF_LIKE(2, 3);

void connection_add_header(Connection *connection, const char *name, Slice value);
// Answers in one go. Without a `type` there is no body.
void connection_send(Connection *connection, int status, const char *type, Slice body);
// Answers with a stream. The first part takes the head with it.
void connection_send_part(Connection *connection, const char *type, Slice part, bool is_last);
