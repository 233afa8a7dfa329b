// Puts a provider into a session's options. Each maker has a file for its own sequence of calls.
#pragma once

#include "engine/onnx/ort/audit.h"
#include "engine/onnx/ort/wishes.h"
#include "os/library.h"
#include "protocol/load.h"

// A provider's library. The runtime lets it be registered only once.
typedef struct {
    const char *path;
    Library *library;        // once it is registered
    const char *version;     // or NULL
    void (*shut_down)(void); // to call once its sessions are gone, or NULL
} Plugin;

typedef struct {
    Arena *arena; // lasts as long as the plug-in
    const Ort *ort;
    const char *folder;
    const LoadOptions *load;
    unsigned threads;
    bool shares_weights;
    Plugin *plugin;
    Wishes *wishes;
    OrtSessionOptions *options;

    // What the maker's function finds.
    Devices devices; // on which the nodes that the provider takes will run
    bool needs_device_memory;
    const char *workload; // for "ep.dynamic.workload_type", or NULL
} Attachment;

typedef bool Attach(Attachment *attachment, Error *error);
Attach attach_qnn, attach_ryzenai, attach_vitisai, attach_openvino;

// What those share.

bool plugin_register(Attachment *attachment, Error *error);
// Whether a device suits. `wanted` is the caller's own.
typedef bool DeviceTest(const Ort *ort, const OrtEpDevice *device, const void *wanted);
// `wanted` points to a HARDWARE_ value.
DeviceTest device_is_hardware;
// The provider's first device that passes. `*device` is NULL if there is none.
bool plugin_find_device(const Attachment *attachment, DeviceTest *test, const void *wanted,
                        const OrtEpDevice **device, Error *error);
// Says that the provider sees no device of this kind. Always returns false.
bool plugin_lacks_device(const Attachment *attachment, const char *kind, Error *error);
// Adds the session's entries, and then the provider with its options. A NULL device means a
// provider that is built into the runtime.
bool plugin_append(Attachment *attachment, const OrtEpDevice *device, Error *error);
bool add_entries(const Ort *ort, OrtSessionOptions *options, const json_t *entries, Error *error);
