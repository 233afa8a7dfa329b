// Runs another program as Belay would, and prints what came of it.
// Usage: run_program run SECONDS PROGRAM ARGUMENT... | start PROGRAM ARGUMENT... | find NAME
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "os/console.h"
#include "os/program.h"

static void print(Buffer *text) {
    fwrite(buffer_slice(text).data, 1, text->size, stdout);
    fflush(stdout);
    buffer_free(text);
}

static bool run(unsigned seconds, const char *const *arguments, Error *error) {
    Buffer out = {0};
    bool ok = program_run(arguments, seconds, &out, error);
    print(&out);
    return ok;
}

// Passes on its output until it ends, or until there is something on standard input.
static bool start(const char *const *arguments, Error *error) {
    Program *program = program_start(arguments, error);
    if (!program) return false;
    char how[128] = "was let go";
    for (bool over = false; !over;) {
        over = console_wait_for_input(10) || program_has_ended(program, how, sizeof how);
        Buffer out = {0};
        program_read(program, &out);
        print(&out);
    }
    program_free(program);
    puts(how);
    return true;
}

static bool find(const char *name, Error *error) {
    Arena arena = {0};
    const char *path;
    bool ok = program_find(&arena, name, &path, error);
    if (ok && path) puts(path);
    arena_free(&arena);
    return ok;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    const char *const *words = (const char *const *)argv;
    Error error;
    bool ok = strcmp(words[1], "run") == 0
                  ? run((unsigned)strtoul(words[2], NULL, 10), words + 3, &error)
              : strcmp(words[1], "start") == 0 ? start(words + 2, &error)
                                               : find(words[2], &error);
    if (!ok) fprintf(stderr, "%s\n", error.message);
    return !ok;
}
