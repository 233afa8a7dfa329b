// A sequence of the cpu engine. Recurrent states and windows cannot be rewound, so it keeps a few
// snapshots to go back to, at the positions that its user has marked.
#pragma once

#include "engine/engine.h"
#include "ops/step.h"

enum { MOST_MARKS = 2, MOST_SNAPSHOTS = 4, MOST_PIECES = MOST_MARKS + 1 };

struct Sequence {
    KvCache cache;
    bool forgets; // some layer does, so snapshots are of use
    size_t marks[MOST_MARKS], mark_count;
    KvCache snapshots[MOST_SNAPSHOTS]; // the shortest first
    size_t snapshot_count;
    KvCache pending[MOST_MARKS]; // for the marks that the current run reaches
};

// The shapes are borrowed.
Sequence *sequence_open(const KvShape *shapes, size_t layers, const Sequence *original,
                        Error *error);
void sequence_close(Sequence *sequence);
size_t sequence_keep(Sequence *sequence, size_t length);
void sequence_mark(Sequence *sequence, size_t position);

// Makes room for a run, and appends it to the step's runs, in pieces that end at the marks.
bool sequence_begin(const Run *run, Step *step, Error *error);

typedef enum { RUN_DONE, RUN_NOT_BEGUN, RUN_BROKEN_OFF } RunOutcome;
void sequence_end(const Run *run, RunOutcome outcome);
