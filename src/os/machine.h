// What this computer is and has. Text lives in the arena, and is "" where it is not known.
// `root` comes before the path of every system file: "" for this machine.
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *system, *architecture;
    const char *cpu;
    const char *instruction_sets; // those that matter to inference, with spaces between
    uint64_t memory, available_memory;
} Machine;

bool machine_describe(Arena *arena, const char *root, Machine *machine, Error *error);

// Who and where the user is, in each form that the system knows.
typedef struct {
    const char *folders[2]; // the user's home
    const char *names[4];   // of the user and the host
} Identity;

bool machine_identify(Arena *arena, Identity *identity, Error *error);
