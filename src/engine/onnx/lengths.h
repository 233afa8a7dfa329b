// Settles the context, the cache's size and the chunk from the config, the graphs and the options.
#pragma once

#include "engine/onnx/feeder.h"

// The feeder's routes must be connected.
bool lengths_settle(Feeder *feeder, const LoadOptions *options, EngineLimits *limits, Error *error);
