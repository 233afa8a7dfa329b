// Downloads a model from the catalog or the hub, and names it.
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef enum {
    PULL_WAITING,     // for another process that pulls the same name
    PULL_LISTING,     // `subject` is a repository
    PULL_DOWNLOADING, // `subject` is a file, here and below
    PULL_CHECKING,
    PULL_DOWNLOADED,
    PULL_NOTICE, // `subject` is a line for the user
} PullStep;

typedef struct {
    PullStep step;
    const char *subject;
    uint64_t done, total; // bytes of the file
} PullProgress;

typedef struct {
    bool force; // download again what is already there
    void (*report)(void *user, const PullProgress *progress);
    void *user;
} PullSettings;

// Blocks until the model is installed. One that is installed already is checked against its
// recorded digests, without the network, and fetched again only if that fails.
bool store_pull(const char *home, const char *name, const PullSettings *settings, Error *error);

// Whether a command may pull this name unasked: a catalog name, or one typed as hf.co/owner/model.
// A bare owner/model might be a mistyped path.
bool store_pulls_unasked(const char *name);
