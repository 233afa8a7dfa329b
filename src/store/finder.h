// What the store's own files share while they work out what a name means.
#pragma once

#include "store/builds.h"
#include "store/store.h"

// Start with `home` and what else differs from zero. It may serve several lookups.
typedef struct {
    const char *home;
    const Builds *given; // or NULL, to look when the need arises
    bool takes_paths;
    bool adds_no_fallback;

    bool needed_builds;
    Gaps gaps; // of the latest lookup

    Builds found;
    bool has_asked_flm;
    Build *downloads;
    json_t *catalog, *kept; // the second holds the downloads' records
    Arena arena;
} Finder;

void finder_free(Finder *finder);
const json_t *finder_catalog(Finder *finder, Error *error);
// What other programs keep. Only `with_flm` is sure to include FastFlowLM's.
const Builds *finder_builds(Finder *finder, bool with_flm, Error *error);
// Every build of one model: Belay's downloads, and then other programs'.
bool finder_builds_of(Finder *finder, const Identity *identity, bool with_flm, Build **first,
                      Error *error);
