// Which of a catalog entry's NPU builds suit this machine, and who can fetch them.
#pragma once

#include "base/buffer.h"
#include "store/builds.h"

// The maker of an NPU here that runs language models, or NPU_MAKER_OTHER.
bool npu_choice_maker(NpuMaker *maker, Error *error);
// The entry's repositories on the hub for that maker, best first. NULL without memory.
json_t *npu_choice_repositories(const json_t *entry, NpuMaker maker);
// Appends the vendors' commands that fetch its other builds for that maker, if it has any.
void npu_choice_commands(const json_t *entry, NpuMaker maker, Buffer *out);
// Appends the command that fetches flm:TAG or one of Foundry Local's ids.
void npu_choice_command(const char *build, Buffer *out);
