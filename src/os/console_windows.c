#include "os/console.h"

#include "os/wide_windows.h"

#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

#include "os/console_windows.h"

enum { CTRL_D = 4, CTRL_Z = 26, LONGEST_LINE = 1 << 15, OUTPUT_BYTES = 1 << 16, POLL_MS = 10 };

// The console outlives us, so what we change is put back.
static struct {
    UINT code_page;
    HANDLE screen;
    DWORD mode;
} before;

static HANDLE handle_of(FILE *stream) {
    return GetStdHandle(stream == stdin    ? STD_INPUT_HANDLE
                        : stream == stdout ? STD_OUTPUT_HANDLE
                                           : STD_ERROR_HANDLE);
}

static void restore(void) {
    fflush(stdout);
    SetConsoleOutputCP(before.code_page);
    SetConsoleMode(before.screen, before.mode);
}

// Later handlers come first, so this one runs only if the event is about to end the process.
static BOOL WINAPI restore_on_event(DWORD event) {
    (void)event;
    SetConsoleOutputCP(before.code_page);
    SetConsoleMode(before.screen, before.mode);
    return FALSE;
}

void console_start(void) {
    FILE *streams[] = {stdin, stdout, stderr};
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (_fileno(streams[i]) >= 0) _setmode(_fileno(streams[i]), _O_BINARY);
    setvbuf(stderr, NULL, _IONBF, 0); // or a log in a file would lag, and be lost in a crash
    before.screen = handle_of(console_is_terminal(stdout) ? stdout : stderr);
    if (!GetConsoleMode(before.screen, &before.mode)) return;
    // Unbuffered, a character might reach the console a byte at a time.
    if (console_is_terminal(stdout)) setvbuf(stdout, NULL, _IOFBF, OUTPUT_BYTES);
    before.code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    DWORD mode = (before.mode | ENABLE_PROCESSED_OUTPUT) & ~(DWORD)DISABLE_NEWLINE_AUTO_RETURN;
    SetConsoleMode(before.screen, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    SetConsoleCtrlHandler(restore_on_event, TRUE);
    atexit(restore);
}

// _isatty would take NUL for one.
bool console_is_terminal(FILE *stream) {
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode);
}

bool console_can_rewrite(FILE *stream) {
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode) && mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING;
}

unsigned console_columns(FILE *stream) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    bool known = GetConsoleScreenBufferInfo(handle_of(stream), &screen) && screen.dwSize.X > 0;
    return known ? (unsigned)screen.dwSize.X : 80;
}

bool console_can_ask(void) {
    return console_is_terminal(stdin) && console_is_terminal(stderr);
}

// Drops the events before a typed character, such as a key's release or a change of focus.
static bool has_typing(HANDLE input) {
    INPUT_RECORD record;
    DWORD count;
    while (PeekConsoleInputW(input, &record, 1, &count)) {
        if (!count) return false;
        const KEY_EVENT_RECORD *key = &record.Event.KeyEvent;
        if (record.EventType == KEY_EVENT && key->bKeyDown && key->uChar.UnicodeChar) break;
        ReadConsoleInputW(input, &record, 1, &count);
    }
    return true;
}

static bool has_input(HANDLE input) {
    if (console_is_terminal(stdin)) return has_typing(input);
    DWORD waiting;
    return !PeekNamedPipe(input, NULL, 0, NULL, &waiting, NULL) || waiting;
}

// A pipe that was not made for overlapped reads cannot be waited on.
bool console_wait_for_input(int milliseconds) {
    for (ULONGLONG start = GetTickCount64(); !has_input(handle_of(stdin)); Sleep(POLL_MS))
        if (milliseconds >= 0 && GetTickCount64() - start >= (ULONGLONG)milliseconds) return false;
    return true;
}

// `text` has room for LONGEST_LINE units. Reads up to and with a line feed, Ctrl-D or Ctrl-Z.
static LineResult read_units(HANDLE input, wchar_t *text, DWORD *count) {
    CONSOLE_READCONSOLE_CONTROL control = {.nLength = sizeof control,
                                           .dwCtrlWakeupMask = 1 << CTRL_D | 1 << CTRL_Z};
    for (;;) {
        SetLastError(0);
        if (!ReadConsoleW(input, text, LONGEST_LINE, count, &control) || !*count)
            return GetLastError() == ERROR_OPERATION_ABORTED ? LINE_INTERRUPTED : LINE_END;
        DWORD end = 0;
        while (end < *count && text[end] != CTRL_D && text[end] != CTRL_Z) end++;
        if (end == *count) return LINE_ENTERED;
        if (*count == 1) return LINE_END;
        // Within a line the key is ignored, and editing goes on with what is before the cursor.
        control.nInitialChars = end;
    }
}

LineResult console_read_line(Buffer *line) {
    HANDLE input = handle_of(stdin);
    DWORD mode = 0;
    GetConsoleMode(input, &mode);
    DWORD cooked = ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT | ENABLE_PROCESSED_INPUT;
    SetConsoleMode(input, (mode | cooked) & ~(DWORD)ENABLE_VIRTUAL_TERMINAL_INPUT);
    wchar_t text[LONGEST_LINE];
    LineResult result;
    for (bool whole = false; !whole;) {
        DWORD count = 0;
        result = read_units(input, text, &count);
        if (result != LINE_ENTERED) break;
        whole = text[count - 1] == L'\n';
        while (count && (text[count - 1] == L'\n' || text[count - 1] == L'\r')) count--;
        wide_append(line, text, count);
    }
    SetConsoleMode(input, mode);
    return result;
}

// Returns false at the end of the input, or with `*code` set.
static bool read_more(Buffer *out, DWORD *code) {
    if (console_is_terminal(stdin)) {
        LineResult result = console_read_line(out);
        if (result == LINE_ENTERED) buffer_append_byte(out, '\n');
        if (result == LINE_INTERRUPTED) *code = ERROR_OPERATION_ABORTED;
        return result == LINE_ENTERED;
    }
    char chunk[1 << 16];
    DWORD size;
    if (!ReadFile(handle_of(stdin), chunk, sizeof chunk, &size, NULL)) {
        DWORD problem = GetLastError();
        bool ended = problem == ERROR_BROKEN_PIPE || problem == ERROR_HANDLE_EOF ||
                     problem == ERROR_INVALID_HANDLE; // there is no standard input
        if (!ended) *code = problem;
        return false;
    }
    buffer_append(out, chunk, size);
    return size;
}

bool console_read_input(size_t limit, Buffer *out, Error *error) {
    DWORD code = 0;
    for (size_t start = out->size; read_more(out, &code) && !out->failed;)
        if (out->size - start > limit)
            return FAIL(error, ERROR_INVALID, "standard input: larger than the limit of %zu bytes",
                        limit);
    if (out->failed) return FAIL_MEMORY(error);
    return !code || windows_fail(error, "read", "standard input", code);
}

bool console_flush(Error *error) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    DWORD code = _doserrno;
    if (GetFileType(handle_of(stdout)) == FILE_TYPE_PIPE)
        return FAIL(error, ERROR_CANCELLED, "standard output is closed");
    return windows_fail(error, "write", "standard output", code ? code : ERROR_WRITE_FAULT);
}
