#include "os/line_editor.h"

#include "os/wide_windows.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "os/console.h"
#include "os/console_windows.h"

enum { HANDLER_WAIT_MS = 1000 };

struct LineEditor {
    FILE *screen;
};

// A handler takes no argument of ours, and a process has only one console.
static atomic_bool interrupted;
static HANDLE handled; // an event

// Not every console ends the read by itself, and Enter does.
static BOOL WINAPI on_event(DWORD event) {
    if (event != CTRL_C_EVENT) return FALSE;
    interrupted = true;
    INPUT_RECORD enter = {.EventType = KEY_EVENT,
                          .Event.KeyEvent = {.bKeyDown = TRUE,
                                             .wRepeatCount = 1,
                                             .wVirtualKeyCode = VK_RETURN,
                                             .uChar.UnicodeChar = L'\r'}};
    WriteConsoleInputW(GetStdHandle(STD_INPUT_HANDLE), &enter, 1, &(DWORD){0});
    return SetEvent(handled);
}

LineEditor *line_editor_open(const char *history_path, Error *error) {
    (void)history_path; // the console keeps each program's history, and takes none from a file
    if (!handled) handled = CreateEventW(NULL, FALSE, FALSE, NULL);
    LineEditor *editor = handled ? malloc(sizeof *editor) : NULL;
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
    size_t start = line->size;
    interrupted = false;
    ResetEvent(handled);
    SetConsoleCtrlHandler(on_event, TRUE);
    fputs(prompt, editor->screen);
    fflush(editor->screen);
    LineResult result = console_read_line(line);
    if (result == LINE_INTERRUPTED || interrupted) {
        // The handler runs on another thread. Ctrl-C must not outlast it, and stop the next reply.
        WaitForSingleObject(handled, HANDLER_WAIT_MS);
        FlushConsoleInputBuffer(GetStdHandle(STD_INPUT_HANDLE));
        buffer_truncate(line, start);
        result = LINE_INTERRUPTED;
    }
    SetConsoleCtrlHandler(on_event, FALSE);
    return result;
}
