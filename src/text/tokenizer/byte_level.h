// GPT-2's alphabet, which spells every byte as a printable character.
#pragma once

#include "base/buffer.h"

void byte_level_append(Buffer *out, Slice bytes);
// Writes at most `spelling.size` bytes and returns their number. A spelling with a character from
// outside the alphabet stands for itself.
size_t byte_level_decode(Slice spelling, char *bytes);
