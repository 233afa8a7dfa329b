// Usage: load_and_close MODEL
// Loads a model's engine and frees it again.
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    Error error;
    LoadOptions options = {0};
    Checkpoint *checkpoint = checkpoint_open(argv[1], &error);
    Engine *engine = checkpoint ? engine_load(checkpoint, &options, (Heartbeat){0}, &error) : NULL;
    bool ok = engine;
    if (ok)
        engine->free(engine);
    else
        fprintf(stderr, "%s\n", error.message);
    checkpoint_close(checkpoint);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
