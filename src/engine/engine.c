#include "engine/engine.h"

Engine *engine_load(const Checkpoint *checkpoint, const LoadOptions *options, Heartbeat heartbeat,
                    Error *error) {
    return cpu_engine_load(checkpoint, options, heartbeat, error);
}
