#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_CHANNEL = 3 };

// Runs between fork and exec, so it makes only calls that are safe in a signal handler.
static void become(const char *path, char *const *arguments, int channel) {
    // A group of its own keeps Ctrl-C from it.
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(channel, CHILD_CHANNEL) < 0 || fcntl(CHILD_CHANNEL, F_SETFD, 0) < 0) return;
#ifdef SYS_close_range
    syscall(SYS_close_range, CHILD_CHANNEL + 1, ~0U, 0); // the host's sockets must close with it
#endif
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(path, arguments);
}

// posix_spawn holds the parent until exec, and so for ever if the child is stopped before that.
static int spawn(pid_t *pid, const char *program, const char *argument, int channel) {
    // This link still leads to the running program after an upgrade has replaced its file.
    const char *path = program ? program : "/proc/self/exe";
    char *arguments[] = {program ? (char *)program : program_invocation_name, (char *)argument,
                         NULL};
    if (access(path, X_OK)) return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); // our handlers must not run in the child
    *pid = fork();
    int status = *pid < 0 ? errno : 0;
    if (*pid == 0) {
        become(path, arguments, channel);
        _exit(127);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

bool process_start(Process *process, const char *program, const char *argument, Error *error) {
    int ends[2];
    int status = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? errno : 0;
    if (!status) {
        *process = (Process){.channel = ends[0]};
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        status = spawn(&process->pid, program, argument, ends[1]);
        close(ends[1]);
        if (status) close(ends[0]);
    }
    return !status ||
           FAIL(error, ERROR_SYSTEM, "cannot start a worker process: %s", strerror(status));
}

void process_kill(const Process *process) {
    kill(process->pid, SIGKILL);
}

static const char *signal_name(int number) {
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGILL] = "SIGILL",
        [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",
        [SIGKILL] = "SIGKILL", [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM",
    };
    return (size_t)number < COUNT_OF(names) && names[number] ? names[number] : strsignal(number);
}

bool process_reap(const Process *process, char *how, size_t size) {
    int status;
    pid_t reaped = waitpid(process->pid, &status, WNOHANG);
    if (reaped == 0) return false;
    if (reaped < 0) // the program that we live in collects all children itself
        snprintf(how, size, "ended");
    else if (WIFSIGNALED(status))
        snprintf(how, size, "was killed by %s", signal_name(WTERMSIG(status)));
    else
        snprintf(how, size, "exited with status %d", WEXITSTATUS(status));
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

void channel_close(int channel) {
    close(channel);
}
