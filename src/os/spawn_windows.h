// The steps that starting a worker and starting another program share.
#pragma once

#include "os/wide_windows.h"

// A process in a job of its own. When the job's handle closes, as it does however we end, the
// system kills the process and all that it has started.
typedef struct {
    HANDLE process, job;
    DWORD id;
} Spawned;

typedef struct {
    const char *const *arguments; // the program's path first, and NULL last
    HANDLE input, output, errors; // NULL is the null device
    HANDLE extra;                 // one more that it inherits, or NULL
    bool shares_console;
} Spawn;

// The child is out of Ctrl-C's reach, shows no window or crash dialog, and inherits nothing else.
// The handles given must be inheritable. Returns 0, or the system's error code.
DWORD spawn_start(Spawned *child, const Spawn *spawn);
void spawn_kill(const Spawned *child);
// Whether it has ended, and with what.
bool spawn_has_ended(const Spawned *child, DWORD *status);
void spawn_release(Spawned *child);

// "was killed by 0xC0000005 in QnnHtp.dll (access violation)" or "exited with status 1".
// `module` may be "".
void spawn_describe_end(DWORD status, const char *module, char *how, size_t size);
