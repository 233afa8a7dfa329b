// Where a session's nodes have really landed. The runtime gives to the CPU, without a word,
// whatever a provider does not take.
#pragma once

#include "engine/onnx/ort/ort.h"
#include "runtimes/providers.h"

enum { ON_CPU = 1, ON_GPU = 2, ON_NPU = 4, ON_EMULATOR = 8, ON_UNKNOWN = 16 };
typedef unsigned Devices;

// Asks the runtime to keep the record that audit_session reads.
bool audit_prepare(const Ort *ort, OrtSessionOptions *options, Error *error);
// Adds to `devices` those that multiply weights: `offered` for the provider, and the CPU. Attention
// stays on the CPU by design, and a provider that takes only glue has taken nothing.
bool audit_session(const Ort *ort, const OrtSession *session, const char *file,
                   const Provider *provider, Devices offered, Devices *devices, Error *error);
const char *devices_name(Devices devices);
