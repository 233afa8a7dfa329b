// The HTTP server: Ollama's and OpenAI's dialects, in front of a supervisor.
#pragma once

#include "supervisor/supervisor.h"

typedef struct {
    const char *host;
    int port;            // 0 takes any free one
    bool any_origin;     // --cors 1
    const char *api_key; // or NULL
    const Model *model; // loaded at start, and served under its name even if not installed; or NULL
    SupervisorSettings supervisor;
} ServerSettings;

// Serves until SIGINT or SIGTERM. Prints "listening on http://HOST:PORT" on standard error.
bool server_run(const ServerSettings *settings, Error *error);
