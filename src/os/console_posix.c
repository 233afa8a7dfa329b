#include "os/console.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "os/file.h"

void console_start(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // Otherwise the next file that we open would become a closed stream, and be written over.
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) break;
}

bool console_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

bool console_can_rewrite(FILE *stream) {
    const char *kind = getenv("TERM");
    return console_is_terminal(stream) && !(kind && strcmp(kind, "dumb") == 0);
}

unsigned console_columns(FILE *stream) {
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

bool console_can_ask(void) {
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return console_is_terminal(stdin) && console_is_terminal(stderr) &&
           (foreground < 0 || foreground == getpgrp());
}

bool console_wait_for_input(int milliseconds) {
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, milliseconds) != 0;
}

bool console_read_input(size_t limit, Buffer *out, Error *error) {
    char chunk[1 << 16];
    for (size_t total = 0; total <= limit && !out->failed;) {
        ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
        if (!size) return true;
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            return file_fail(error, "read", "standard input", -errno);
        if (size < 0) console_wait_for_input(-1); // the parent may have left it non-blocking
        if (size > 0) buffer_append(out, chunk, (size_t)size);
        if (size > 0) total += (size_t)size;
    }
    if (out->failed) return FAIL_MEMORY(error);
    return FAIL(error, ERROR_INVALID, "standard input: larger than the limit of %zu bytes", limit);
}

bool console_flush(Error *error) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    if (errno == EPIPE) return FAIL(error, ERROR_CANCELLED, "standard output is closed");
    return file_fail(error, "write", "standard output", errno ? -errno : -EIO);
}
