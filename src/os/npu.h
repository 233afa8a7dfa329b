// Finds NPUs from what the system lists. It opens no device and loads no driver.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// The furthest from working comes first.
typedef enum {
    NPU_NO_DRIVER,
    NPU_STOPPED,        // Windows has disabled it, or cannot start its driver
    NPU_NO_DEVICE_FILE, // as in a container that was not given the device
    NPU_NO_PERMISSION,
    NPU_USABLE,
} NpuState;

typedef enum { NPU_MAKER_OTHER, NPU_MAKER_QUALCOMM, NPU_MAKER_AMD, NPU_MAKER_INTEL } NpuMaker;

// What is not known is "".
typedef struct Npu {
    struct Npu *next;
    const char *name, *pci_id;
    const char *driver; // that it has, or with NPU_NO_DRIVER that it needs
    const char *driver_version, *firmware;
    const char *device_file;
    NpuState state;
    NpuMaker maker;
} Npu;

// `root` comes before every path: "" for this machine. `*first` is NULL if there is no NPU.
bool npu_find_all(Arena *arena, const char *root, Npu **first, Error *error);
