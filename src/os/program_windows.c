#include "os/program_system.h"

#include "os/spawn_windows.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "os/file.h"

enum { OUTPUT, ERRORS, END_COUNT };
enum { PIPE_BYTES = 1 << 16, POLL_MS = 10, DEATH_WAIT_MS = 2000 };

struct Program {
    Spawned child;
    HANDLE ends[END_COUNT];
    bool ended;
    DWORD status;
};

// A batch file would go through cmd.exe, which reads arguments as commands.
static bool is_executable_name(const char *path) {
    return ascii_ends_with(slice_of(path), ".exe");
}

bool program_can_run(const char *path) {
    FileInfo info;
    Error ignored;
    return is_executable_name(path) && file_info(path, &info, &ignored) && !info.is_folder;
}

static DWORD start(Program *program, const char *const *arguments, bool apart) {
    HANDLE theirs[END_COUNT] = {0};
    DWORD code = 0;
    for (int i = 0; i < END_COUNT && !code; i++)
        if (!CreatePipe(&program->ends[i], &theirs[i], NULL, PIPE_BYTES) ||
            !SetHandleInformation(theirs[i], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))
            code = GetLastError();
    Spawn spawn = {.arguments = arguments,
                   .output = theirs[OUTPUT],
                   .errors = theirs[apart ? ERRORS : OUTPUT]};
    if (!code) code = spawn_start(&program->child, &spawn);
    for (int i = 0; i < END_COUNT; i++)
        if (theirs[i]) CloseHandle(theirs[i]);
    return code;
}

Program *program_launch(const char *const *arguments, bool apart, Error *error) {
    if (!is_executable_name(arguments[0])) {
        error_set(error, ERROR_SYSTEM, "%s: cannot start: not an .exe file", arguments[0]);
        return NULL;
    }
    Program *program = calloc(1, sizeof *program);
    DWORD code = program ? start(program, arguments, apart) : ERROR_OUTOFMEMORY;
    if (!code) return program;
    program_free(program);
    windows_fail(error, "start", arguments[0], code);
    return NULL;
}

static DWORD waiting_in(HANDLE end) {
    DWORD size;
    return PeekNamedPipe(end, NULL, 0, NULL, &size, NULL) ? size : 0;
}

static void drain(HANDLE end, Buffer *out) {
    char chunk[1 << 14];
    for (DWORD total = 0, size; total < PROGRAM_READ_BYTES && waiting_in(end); total += size) {
        if (!ReadFile(end, chunk, sizeof chunk, &size, NULL)) return;
        buffer_append(out, chunk, size);
    }
}

void program_read(Program *program, Buffer *out) {
    drain(program->ends[OUTPUT], out);
}

void program_read_errors(Program *program, Buffer *out) {
    drain(program->ends[ERRORS], out);
}

void program_wait(Program *program, int milliseconds) {
    for (int left = milliseconds; left > 0; left -= POLL_MS)
        if (waiting_in(program->ends[OUTPUT]) || waiting_in(program->ends[ERRORS]) ||
            WaitForSingleObject(program->child.process, POLL_MS) != WAIT_TIMEOUT)
            return;
}

bool program_has_ended(Program *program, char *how, size_t size) {
    if (!program->ended) {
        if (!spawn_has_ended(&program->child, &program->status)) return false;
        program->ended = true;
        spawn_kill(&program->child); // what it has left behind
    }
    spawn_describe_end(program->status, "", how, size);
    return true;
}

bool program_succeeded(const Program *program) {
    return program->ended && program->status == 0;
}

void program_free(Program *program) {
    if (!program) return;
    if (program->child.process) {
        spawn_kill(&program->child);
        WaitForSingleObject(program->child.process, DEATH_WAIT_MS); // for its port and its files
    }
    spawn_release(&program->child);
    for (int i = 0; i < END_COUNT; i++)
        if (program->ends[i]) CloseHandle(program->ends[i]);
    free(program);
}
