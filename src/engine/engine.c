#include "engine/engine.h"

Engine *engine_load(const Checkpoint *checkpoint, const LoadOptions *options, Heartbeat heartbeat,
                    Error *error) {
    EngineLoader *load = checkpoint->genai ? onnx_engine_load : cpu_engine_load;
    return load(checkpoint, options, heartbeat, error);
}
