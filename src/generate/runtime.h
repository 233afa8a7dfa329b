// A loaded variant: it turns requests into events, one at a time.
#pragma once

#include "engine/engine.h"
#include "generate/guard.h"
#include "generate/sampler.h"
#include "protocol/frame.h"
#include "text/reply_syntax.h"

// Where events go. Both functions return false once the request is cancelled.
typedef struct {
    // With `more`, the event may wait for the next, so that the two arrive together.
    bool (*emit)(void *user, const Event *event, bool more);
    // Called whenever a piece of real work is done, so it must be cheap.
    bool (*progress)(void *user, Progress progress);
    void *user;
} Sink;

// A sequence, with the tokens that it holds.
typedef struct {
    Sequence *sequence;
    Tokens tokens;
} Context;

typedef struct {
    Sink sink;
    LoadOptions options;
    Checkpoint *checkpoint;
    Tokenizer *tokenizer;
    ChatTemplate *template; // NULL if it is missing or broken, which only chat requests mind
    Error template_error;
    Syntax syntax; // of replies to chats
    Sampling model_sampling;

    Engine *engine;  // NULL if loaded for text only
    Context context; // of the last request, for the next one's prefix
    Guard guard;
    Sampler sampler;

    Progress progress;
    unsigned deadline; // that the engine has asked for
    FaultKind fault;   // why the current request failed, if the variant is to blame
} Runtime;

// Each of these two ends with a DONE or ERROR event. The runtime must not move in between.
void runtime_load(Runtime *runtime, const Load *load, EngineLoader *load_engine, Sink sink);
void runtime_serve(Runtime *runtime, const Request *request);
void runtime_free(Runtime *runtime);

// For the rest of this folder. These fail with ERROR_CANCELLED once the request is cancelled.
bool runtime_emit(Runtime *runtime, const Event *event, bool more, Error *error);
bool runtime_enter(Runtime *runtime, Progress progress, Error *error);
