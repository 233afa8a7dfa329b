// The one path of every generating route: from the body to a job, and from its events to the
// client. A route only translates. A reply that is not streamed is the same stream, collected.
#pragma once

#include "server/exchange.h"
#include "server/fields.h"

// How the client wants its reply.
typedef struct {
    bool stream;
    bool stream_usage; // in a chunk of its own, where the dialect leaves that to the client
    bool load_only;    // there is nothing to reply to
    size_t vectors;    // how many embeddings it has asked for
    bool as_base64;
} Delivery;

// What has happened since the last part: one chunk of a stream, or else the whole reply.
typedef struct {
    Delivery delivery;
    json_t *model;   // the name, as the client gave it
    char id[25];     // random, and the same for all parts
    int64_t created; // seconds since 1970
    bool is_first;
    Slice text, thinking;
    json_t *logprobs; // an entry for each token, or NULL if the client wants none
    const Done *done; // in the last part only, and so is the next
    json_t *report;   // for the `belay` field
} Part;

typedef struct {
    // Reads what is particular to the route.
    bool (*read)(const Fields *body, Request *request, Delivery *delivery);
    // `offset` counts the characters of the tokens before this one.
    json_t *(*describe_token)(const Sampled *token, size_t offset);
    // A part with no text and no tokens must still give a valid chunk.
    void (*write)(const Part *part, Buffer *out);
} Translator;

// Like json_put, if the part has any thinking.
json_t *part_put_thinking(const Part *part, json_t *object, const char *key);

void reply_start(const Exchange *exchange, const Translator *translator);
