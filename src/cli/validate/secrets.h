// What a report must not say: who the user is, which computer this is, and where its files are.
#pragma once

#include "base/buffer.h"
#include "store/model.h"

// A zeroed list is empty.
typedef struct {
    struct Secret *first;
    Arena arena;
} Secrets;

// `model` may be zeroed.
bool secrets_gather(Secrets *secrets, const char *home, const Model *model, Error *error);
// Appends one line of text, with a stand-in for each secret.
void secrets_hide(const Secrets *secrets, Slice text, Buffer *out);
void secrets_free(Secrets *secrets);
