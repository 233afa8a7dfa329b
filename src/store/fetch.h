// One repository's files on their way into the store.
#pragma once

#include "store/choose.h"
#include "store/name.h"
#include "store/onnx_folder.h"
#include "store/pull.h"

// What all the fetches of one pull share.
typedef struct {
    const char *home;
    const PullSettings *settings;
    const char *partial; // the name's own folder for unfinished downloads
    Hub hub;
    Arena arena;
} Fetcher;

typedef struct {
    const char *repository;
    Choice choice;
    Target target;
    uint64_t size;
    json_t *download; // as the manifest will record it
    const char *staging, *destination;
} Fetch;

void fetcher_report(const Fetcher *fetcher, PullStep step, const char *subject);
// Whether a finished download still has the sizes and digests that were recorded.
bool fetcher_check(Fetcher *fetcher, const json_t *download, Error *error);

// Chooses the files of `source`, which is owner/repository[:tag], and downloads no weights.
bool fetch_plan(Fetcher *fetcher, const char *source, Fetch *fetch, Error *error);
// Brings the files to the staging folder, unless the store has them.
bool fetch_files(Fetcher *fetcher, Fetch *fetch, Error *error);
// With the store's lock held.
bool fetch_move_into_place(Fetcher *fetcher, const Fetch *fetch, Error *error);
// An unfinished download stays on the disk.
void fetch_free(Fetcher *fetcher, Fetch *fetch);
