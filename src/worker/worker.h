// The child process that holds one variant.
#pragma once

#include "generate/runtime.h"

// Serves the parent until it closes the channel. Returns the exit status.
int worker_main(EngineLoader *load_engine);
