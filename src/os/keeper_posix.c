// The keeper never calls exec, so all of this makes only calls that are safe in a signal handler.
#include "os/keeper_posix.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/ascii.h"
#include "os/spawn_posix.h"

enum { LIFELINE = STDIN_FILENO, SWEEPS = 200, SWEEP_MS = 5 };

// Those that left the program's group become our children when their parents die.
static void kill_children(void) {
    char list[4096];
    int file = open("/proc/thread-self/children", O_RDONLY);
    if (file < 0) return;
    ssize_t size = read(file, list, sizeof list);
    close(file);
    pid_t pid = 0;
    for (ssize_t i = 0; i < size; i++) {
        if (!ascii_is_digit(list[i]) && pid) kill(pid, SIGKILL);
        pid = ascii_is_digit(list[i]) ? pid * 10 + (list[i] - '0') : 0;
    }
}

static void sweep(void) {
    for (int i = 0; i < SWEEPS; i++) {
        kill_children();
        pid_t reaped;
        do {
            reaped = waitpid(-1, NULL, WNOHANG);
        } while (reaped > 0);
        if (reaped < 0) return;
        poll(NULL, 0, SWEEP_MS);
    }
}

// Collects orphans, but leaves the program a zombie, so that its group's id stays its own.
static bool has_ended(pid_t program) {
    for (;;) {
        siginfo_t child = {0};
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) || !child.si_pid) return false;
        if (child.si_pid == program) return true;
        waitpid(child.si_pid, NULL, 0);
    }
}

static void wake(int number) {
    (void)number;
}

// Returns false if the owner lets go first.
static bool await_end(pid_t program) {
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGCHLD);
    while (!has_ended(program))
        if (ppoll(&(struct pollfd){.fd = LIFELINE, .events = POLLIN}, 1, NULL, &others) > 0)
            return false;
    return true;
}

static void become(const char *const *arguments) {
    static const char complaint[] = "the file is no program that this system can run\n";
    spawn_become(arguments[0], arguments);
    (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
    _exit(127);
}

static void keep(const char *const *arguments) {
    setpgid(0, 0); // or a signal to the owner's group would take both
    prctl(PR_SET_NAME, "belay-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake}, NULL);
    pid_t program = fork();
    if (program < 0) return;
    if (program == 0) become(arguments);
    setpgid(program, program);
    bool ended = await_end(program);
    kill(-program, SIGKILL);
    int status;
    if (ended && waitpid(program, &status, 0) == program)
        send(LIFELINE, &status, sizeof status, MSG_NOSIGNAL);
    sweep();
}

pid_t keeper_start(const char *const *arguments, int output, int errors, int lifeline) {
    pid_t keeper = spawn_fork();
    if (keeper) return keeper;
    // Each is first moved out of the way, in case the owner has no standard streams.
    int streams[] = {lifeline, output, errors};
    for (int i = 0; i < 3; i++) streams[i] = fcntl(streams[i], F_DUPFD, 3);
    for (int i = 0; i < 3; i++)
        if (streams[i] < 0 || dup2(streams[i], i) < 0) _exit(127);
    spawn_close_from(3);
    keep(arguments);
    _exit(0);
}
