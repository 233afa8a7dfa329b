// Vendors' ONNX folders, as far as their names and genai_config.json tell. Nothing is loaded.
#pragma once

#include <jansson.h>

#include "os/folder.h"
#include "os/npu.h"

// The order in which a model's variants are tried. DEVICE_GPU is never tried unasked.
typedef enum { DEVICE_NPU, DEVICE_HYBRID, DEVICE_CPU, DEVICE_GPU } Device;

// What a folder was built for. Where it really runs shows only once it is loaded.
typedef struct {
    Device device;
    NpuMaker maker;
} Target;

Target onnx_folder_target(const json_t *genai_config);
const char *device_name(Device device);

// The ONNX folders at and a few levels below `path`. What cannot be read is passed over.
bool onnx_folders_below(Arena *arena, const char *path, FolderEntries *folders, Error *error);
// The paths of a folder's files, those in its subfolders too, but for hidden ones and other
// models'.
bool onnx_folder_files(Arena *arena, const char *folder, FolderEntries *files, Error *error);
