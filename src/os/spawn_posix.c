#include "os/spawn_posix.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"

pid_t spawn_fork(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    int problem = errno;
    if (pid) pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = problem;
    return pid;
}

void spawn_close_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
    struct rlimit files = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    for (int file = first; file < (int)MIN(files.rlim_cur, 1 << 16); file++) close(file);
}

void spawn_become(const char *path, const char *const *arguments) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(path, (char *const *)arguments);
}

const char *spawn_signal_name(int number) {
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP",
        [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGKILL] = "SIGKILL",
        [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM",
    };
    return (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

void spawn_describe_end(int status, char *how, size_t size) {
    if (WIFSIGNALED(status)) {
        const char *name = spawn_signal_name(WTERMSIG(status));
        snprintf(how, size, "was killed by %s", name ? name : strsignal(WTERMSIG(status)));
    } else {
        snprintf(how, size, "exited with status %d", WEXITSTATUS(status));
    }
}
