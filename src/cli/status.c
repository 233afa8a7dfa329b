#include "cli/status.h"

#include <uv.h>

#include "base/log.h"
#include "base/utf8.h"
#include "os/console.h"

enum { FIRST_DELAY_MS = 700, MID_REPLY_DELAY_MS = 3000, REWRITE_MS = 100, PLAIN_MS = 3000 };

#define ERASE_LINE "\r\033[K"

static void postpone(Status *status, uint64_t terminal_ms) {
    status->due_ns = uv_hrtime() + (status->rewrites ? terminal_ms : PLAIN_MS) * 1000000;
}

Status status_new(void) {
    Status status = {.rewrites = console_can_rewrite(stderr)};
    postpone(&status, FIRST_DELAY_MS);
    return status;
}

bool status_is_due(const Status *status) {
    return uv_hrtime() >= status->due_ns;
}

static void erase(Status *status) {
    if (status->shown) fputs(ERASE_LINE, stderr);
    status->shown = false;
}

static void leave_reply(Status *status) {
    if (status->mid_reply && console_is_terminal(stderr)) fputc('\n', stderr);
    status->mid_reply = false;
}

void status_show(Status *status, const char *format, ...) {
    if (!status_is_due(status)) return;
    postpone(status, REWRITE_MS);
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    leave_reply(status);
    if (!status->rewrites) {
        log_line("%s", line);
        return;
    }
    // A line that wraps cannot be erased, so a long one loses its start and keeps its figures.
    utf8_make_one_line(line);
    size_t size = strlen(line), room = console_columns(stderr) - 1;
    const char *start = line + (size > room ? size - room : 0);
    while ((*start & 0xC0) == 0x80) start++;
    fprintf(stderr, ERASE_LINE "%s", start);
    status->shown = true;
}

void status_rest(Status *status) {
    erase(status);
    postpone(status, status->mid_reply ? MID_REPLY_DELAY_MS : FIRST_DELAY_MS);
}

void status_notice(Status *status, const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    erase(status);
    leave_reply(status);
    log_line("%s", line);
}
