#include "os/line_editor.h"

#include "os/wide_windows.h"

#include <stdlib.h>

#include "os/console.h"
#include "os/console_windows.h"

enum { HISTORY_LINES = 500, HANDLER_WAIT_MS = 1000 };

struct LineEditor {
    FILE *screen;
};

// A handler takes no argument of ours, and a process has only one console.
static HANDLE interrupted;

static BOOL WINAPI on_event(DWORD event) {
    return event == CTRL_C_EVENT && SetEvent(interrupted);
}

LineEditor *line_editor_open(const char *history_path, Error *error) {
    (void)history_path; // the console keeps each program's history, and takes none from a file
    CONSOLE_HISTORY_INFO history = {.cbSize = sizeof history};
    if (GetConsoleHistoryInfo(&history) && history.HistoryBufferSize < HISTORY_LINES) {
        history.HistoryBufferSize = HISTORY_LINES;
        SetConsoleHistoryInfo(&history);
    }
    if (!interrupted) interrupted = CreateEventW(NULL, FALSE, FALSE, NULL);
    LineEditor *editor = interrupted ? malloc(sizeof *editor) : NULL;
    if (editor)
        editor->screen = console_is_terminal(stdout) ? stdout : stderr;
    else
        error_out_of_memory(error);
    return editor;
}

void line_editor_close(LineEditor *editor) {
    free(editor);
}

LineResult line_editor_read(LineEditor *editor, const char *prompt, Buffer *line) {
    ResetEvent(interrupted);
    SetConsoleCtrlHandler(on_event, TRUE);
    fputs(prompt, editor->screen);
    fflush(editor->screen);
    LineResult result = console_read_line(line);
    // The event comes later, on another thread, and must not stop the next reply.
    if (result == LINE_INTERRUPTED) WaitForSingleObject(interrupted, HANDLER_WAIT_MS);
    SetConsoleCtrlHandler(on_event, FALSE);
    return result;
}
