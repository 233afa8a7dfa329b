#include "os/line_editor.h"

#include <errno.h>
#include <fcntl.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ascii.h"
#include "os/console.h"

enum { HISTORY_LINES = 500 };

struct LineEditor {
    EditLine *edit;
    History *history;
    char *history_path;
    const char *prompt;
};

static const char *give_prompt(EditLine *edit) {
    LineEditor *editor;
    el_get(edit, EL_CLIENTDATA, &editor);
    return editor->prompt;
}

// libedit drops what the locale cannot decode, and containers and ssh often come with none.
static void use_utf8(void) {
    static const char *const locales[] = {"", "C.UTF-8", "en_US.UTF-8"};
    for (size_t i = 0; i < COUNT_OF(locales); i++)
        if (setlocale(LC_CTYPE, locales[i]) && strcmp(nl_langinfo(CODESET), "UTF-8") == 0) return;
}

static void configure(LineEditor *editor) {
    EditLine *edit = editor->edit;
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    history(editor->history, &event, H_LOAD, editor->history_path);
    el_set(edit, EL_CLIENTDATA, editor);
    el_set(edit, EL_PROMPT, give_prompt);
    el_set(edit, EL_HIST, history, editor->history);
    el_set(edit, EL_EDITOR, "emacs");
    el_set(edit, EL_SIGNAL, 1); // puts the terminal back if a signal ends or stops us
    el_set(edit, EL_BIND, "^I", "ed-insert", NULL); // pasted code has tabs
    el_set(edit, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(edit, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(edit, EL_BIND, "\033[3~", "ed-delete-next-char", NULL);
    el_set(edit, EL_BIND, "\033[1;5C", "em-next-word", NULL);
    el_set(edit, EL_BIND, "\033[1;5D", "ed-prev-word", NULL);
}

LineEditor *line_editor_open(const char *history_path, Error *error) {
    use_utf8();
    LineEditor *editor = calloc(1, sizeof *editor);
    if (editor) {
        FILE *screen = console_is_terminal(stdout) ? stdout : stderr;
        editor->edit = el_init("belay", stdin, screen, stderr);
        editor->history = history_init();
        editor->history_path = string_printf("%s", history_path);
    }
    if (editor && editor->edit && editor->history && editor->history_path) {
        configure(editor);
        return editor;
    }
    line_editor_close(editor);
    error_out_of_memory(error);
    return NULL;
}

void line_editor_close(LineEditor *editor) {
    if (!editor) return;
    if (editor->edit) el_end(editor->edit);
    if (editor->history) history_end(editor->history);
    free(editor->history_path);
    free(editor);
}

static void remember(LineEditor *editor, const char *line) {
    HistEvent event;
    history(editor->history, &event, H_ENTER, line);
    int file = open(editor->history_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return;
    close(file);
    history(editor->history, &event, H_SAVE, editor->history_path);
}

static void do_nothing(int signal) {
    (void)signal;
}

LineResult line_editor_read(LineEditor *editor, const char *prompt, Buffer *line) {
    // Without SA_RESTART, Ctrl-C fails libedit's read with EINTR.
    struct sigaction interrupt = {.sa_handler = do_nothing}, before;
    sigaction(SIGINT, &interrupt, &before);
    editor->prompt = prompt;
    int count;
    errno = 0;
    const char *text = el_gets(editor->edit, &count);
    bool interrupted = !text && count < 0 && errno == EINTR;
    sigaction(SIGINT, &before, NULL);
    if (!text) return interrupted ? LINE_INTERRUPTED : LINE_END;
    size_t start = line->size;
    buffer_append(line, text, strcspn(text, "\r\n"));
    Slice entered = slice_from(buffer_slice(line), start);
    if (ascii_trim(entered).size) remember(editor, entered.data);
    return LINE_ENTERED;
}
