// Which of a repository's files make an ONNX folder.
#pragma once

#include "store/choose.h"

// Whether the repository has a genai_config.json: at its top, or with `anywhere` in any folder.
bool choose_has_onnx(const HubFiles *listing, bool anywhere);
// `word` is part of a folder's name, or NULL for the only folder or the one for the CPU.
// `choice->files` has room for the whole listing.
bool choose_onnx(const HubFiles *listing, const char *word, Choice *choice, Error *error);
