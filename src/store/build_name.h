// What a vendor's name for a build says, as in Qwen-2.5_1.5B_Instruct_rai_1.7.1_npu_16K,
// qwen2.5-1.5b-instruct-qnn-npu:2 or Qwen2.5-1.5B-Instruct-GGUF.
#pragma once

#include "store/name.h"
#include "store/onnx_folder.h"

typedef struct {
    char stem[LONGEST_NAME + 1]; // the model's part, the same however a vendor spells it
    bool names_build;            // words such as GGUF or npu follow the stem
    bool is_foundrys;            // it has the form of Foundry Local's ids
    Target target;
} BuildName;

BuildName build_name_read(const Name *name);
// The device for a name of any kind that the catalog lists under `npu`.
Target build_name_target(const char *text);
