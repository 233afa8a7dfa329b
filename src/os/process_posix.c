#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/crash.h"
#include "os/environment.h"
#include "os/program.h"
#include "os/spawn_posix.h"

enum { CHILD_CHANNEL = 3, CHILD_NOTE, FIRST_UNUSED };

typedef struct {
    const char *path;
    const char *arguments[4];
} Command;

// Runs between fork and exec, so it makes only calls that are safe in a signal handler.
static void become(const Command *command, int channel, int note) {
    // Either may now have the number that the other is to get.
    channel = fcntl(channel, F_DUPFD, FIRST_UNUSED);
    note = fcntl(note, F_DUPFD, FIRST_UNUSED);
    if (dup2(channel, CHILD_CHANNEL) < 0 || dup2(note, CHILD_NOTE) < 0) return;
    spawn_close_from(FIRST_UNUSED); // the host's sockets must close with it
    dup2(STDERR_FILENO, STDOUT_FILENO);
    spawn_become(command->path, command->arguments);
}

static bool make_command(Arena *arena, Command *command, const char *program, const char *argument,
                         Error *error) {
    const char *launcher;
    if (!environment_get(arena, "BELAY_LAUNCHER", &launcher, error)) return false;
    if (!launcher) {
        // This link still leads to the running program after an upgrade has replaced its file.
        *command = (Command){program ? program : "/proc/self/exe",
                             {program ? program : program_invocation_name, argument}};
        return true;
    }
    if (!program && !(program = environment_own_program(arena, error))) return false;
    *command = (Command){launcher, {launcher, program, argument}};
    if (!strchr(launcher, '/') && !program_find(arena, launcher, &command->path, error))
        return false;
    return (command->path && program_can_run(command->path)) ||
           FAIL(error, ERROR_SYSTEM, "BELAY_LAUNCHER names %s, which is no program", launcher);
}

static int spawn(Process *process, const Command *command) {
    int ends[2], note[2] = {-1, -1};
    if (access(command->path, X_OK) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return errno;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pid_t pid = pipe2(note, O_CLOEXEC | O_NONBLOCK) == 0 ? spawn_fork() : -1;
    int status = pid < 0 ? errno : 0;
    if (pid == 0) {
        become(command, ends[1], note[1]);
        _exit(127);
    }
    *process = (Process){.pid = pid, .channel = ends[0], .crash_note = note[0]};
    for (int i = status ? 0 : 1; i < 2; i++) {
        close(ends[i]);
        if (note[i] >= 0) close(note[i]);
    }
    return status;
}

bool process_start(Process *process, const char *program, const char *argument, Error *error) {
    Arena arena = {0};
    Command command;
    bool ok = make_command(&arena, &command, program, argument, error);
    int status = ok ? spawn(process, &command) : 0;
    arena_free(&arena);
    if (status)
        error_set(error, ERROR_SYSTEM, "cannot start a worker process: %s", strerror(status));
    return ok && !status;
}

void process_kill(const Process *process) {
    kill(process->pid, SIGKILL);
}

static void append_module(int crash_note, int status, char *how, size_t size) {
    CrashNote note;
    if (read(crash_note, &note, sizeof note) != sizeof note || !note.module[0]) return;
    if (!WIFSIGNALED(status) || note.cause != (uint32_t)WTERMSIG(status)) return;
    size_t used = strlen(how);
    snprintf(how + used, size - used, " in %.*s", (int)sizeof note.module, note.module);
}

bool process_reap(const Process *process, char *how, size_t size) {
    int status;
    pid_t reaped = waitpid(process->pid, &status, WNOHANG);
    if (reaped == 0) return false;
    if (reaped < 0) { // the program that we live in collects all children itself
        snprintf(how, size, "ended");
    } else {
        spawn_describe_end(status, how, size);
        append_module(process->crash_note, status, how, size);
    }
    close(process->crash_note);
    return true;
}

bool process_join_parent(int *channel, Error *error) {
    struct ucred parent;
    if (getsockopt(CHILD_CHANNEL, SOL_SOCKET, SO_PEERCRED, &parent, &(socklen_t){sizeof parent}))
        return FAIL(error, ERROR_INVALID, "workers are started by Belay itself; see belay --help");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "belay");
    signal(SIGTTOU, SIG_IGN); // writing to the terminal from another group must not stop us
    fcntl(CHILD_CHANNEL, F_SETFD, FD_CLOEXEC);
    if (fcntl(CHILD_NOTE, F_SETFD, FD_CLOEXEC) == 0) crash_watch(CHILD_NOTE);
    *channel = CHILD_CHANNEL;
    return true; // a parent that died before this point shows as a closed channel
}

static ptrdiff_t moved(ssize_t result) {
    if (result > 0) return result;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : CHANNEL_CLOSED;
}

ptrdiff_t channel_send(int channel, Slice bytes) {
    return moved(send(channel, bytes.data, bytes.size, MSG_NOSIGNAL));
}

ptrdiff_t channel_receive(int channel, char *bytes, size_t size) {
    return moved(recv(channel, bytes, size, 0));
}
