// Model names: [owner/]model[:tag]. Case does not count, and no tag is the tag "latest".
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum { LONGEST_NAME = 200 };

typedef struct {
    char text[LONGEST_NAME + 1]; // as typed, less the hub's address and ":latest"
    char key[LONGEST_NAME + 8];  // a file name on any system, equal for equal names
    bool has_hub_address;        // it was typed as hf.co/owner/model
} Name;

bool name_parse(Name *name, const char *text, Error *error);
// The name, in lower case, that has this key. False if none has.
bool name_from_key(Name *name, Slice key);

// "owner/model". The data is NULL for a name without an owner.
Slice name_repository(const Name *name);
// NULL for "latest".
const char *name_tag(const Name *name);
