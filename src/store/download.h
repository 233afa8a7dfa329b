// Brings one file from the hub to the disk, whole or not at all.
#pragma once

#include "store/hub.h"
#include "store/pull.h"

// Whether the file at `path` has the size and digest of `file`. Other content is ERROR_DAMAGED.
// `sha256` gets the file's SHA-256, whichever digest the hub gave.
bool download_check(const HubFile *file, const char *path, const PullSettings *settings,
                    Digest *sha256, Error *error);

// Writes to `path`.partial, carrying on from what is there, and renames it once it is checked.
bool download_file(Hub *hub, const char *repository, const HubFile *file, const char *path,
                   const PullSettings *settings, Digest *sha256, Error *error);
