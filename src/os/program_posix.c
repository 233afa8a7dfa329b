#include "os/program_system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"
#include "os/keeper_posix.h"
#include "os/spawn_posix.h"

enum { OUTPUT, ERRORS, LIFELINE, END_COUNT };
enum { STATUS_UNKNOWN = -1, REAP_TRIES = 1000, REAP_MS = 2 };

struct Program {
    pid_t keeper;
    int ends[END_COUNT]; // -1 once closed
    int status;
};

bool program_can_run(const char *path) {
    FileInfo info;
    Error ignored;
    return file_info(path, &info, &ignored) && !info.is_folder && access(path, X_OK) == 0;
}

static void close_end(int *end) {
    if (*end >= 0) close(*end);
    *end = -1;
}

static int start_keeper(Program *program, const char *const *arguments, bool apart) {
    int theirs[END_COUNT];
    int status = access(arguments[0], X_OK) ? errno : 0;
    for (int i = 0; i < END_COUNT; i++) {
        int pair[2] = {-1, -1};
        if (!status && (i == LIFELINE ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)
                                      : pipe2(pair, O_CLOEXEC)))
            status = errno;
        if (!status) fcntl(pair[0], F_SETFL, O_NONBLOCK);
        program->ends[i] = pair[0];
        theirs[i] = pair[1];
    }
    if (!status)
        program->keeper = keeper_start(arguments, theirs[OUTPUT], theirs[apart ? ERRORS : OUTPUT],
                                       theirs[LIFELINE]);
    if (program->keeper < 0) status = errno;
    for (int i = 0; i < END_COUNT; i++) close_end(&theirs[i]);
    return status;
}

Program *program_launch(const char *const *arguments, bool apart, Error *error) {
    Program *program = calloc(1, sizeof *program);
    int status = program ? start_keeper(program, arguments, apart) : ENOMEM;
    if (!status) {
        program->status = STATUS_UNKNOWN;
        return program;
    }
    program_free(program);
    file_fail(error, "start", arguments[0], -status);
    return NULL;
}

static void drain(int *end, Buffer *out) {
    char chunk[1 << 14];
    for (size_t total = 0; *end >= 0 && total < PROGRAM_READ_BYTES;) {
        ssize_t size = read(*end, chunk, sizeof chunk);
        if (!size) close_end(end);
        if (size <= 0) return;
        buffer_append(out, chunk, (size_t)size);
        total += (size_t)size;
    }
}

void program_read(Program *program, Buffer *out) {
    drain(&program->ends[OUTPUT], out);
}

void program_read_errors(Program *program, Buffer *out) {
    drain(&program->ends[ERRORS], out);
}

void program_wait(Program *program, int milliseconds) {
    struct pollfd ends[END_COUNT];
    for (int i = 0; i < END_COUNT; i++)
        ends[i] = (struct pollfd){.fd = program->ends[i], .events = POLLIN};
    poll(ends, END_COUNT, milliseconds);
}

bool program_has_ended(Program *program, char *how, size_t size) {
    if (program->ends[LIFELINE] >= 0) {
        int status;
        ssize_t got = read(program->ends[LIFELINE], &status, sizeof status);
        if (got < 0 && (errno == EAGAIN || errno == EINTR)) return false;
        if (got == sizeof status) program->status = status;
        close_end(&program->ends[LIFELINE]);
    }
    if (program->status == STATUS_UNKNOWN) // the keeper was killed, and the program died with it
        snprintf(how, size, "ended");
    else
        spawn_describe_end(program->status, how, size);
    return true;
}

bool program_succeeded(const Program *program) {
    return program->status == 0;
}

void program_free(Program *program) {
    if (!program) return;
    for (int i = 0; i < END_COUNT; i++) close_end(&program->ends[i]);
    for (int i = 0; program->keeper > 0 && i < REAP_TRIES; i++) {
        if (waitpid(program->keeper, NULL, WNOHANG)) break;
        poll(NULL, 0, REAP_MS);
    }
    free(program);
}
