#include "os/program.h"

#include <uv.h>

#include "base/ascii.h"
#include "os/environment.h"
#include "os/path.h"
#include "os/program_system.h"
#include "os/system.h"

enum { LARGEST_OUTPUT = 64 << 20, QUOTED_BYTES = 600, WAIT_MS = 50 };

bool program_find(Arena *arena, const char *name, const char **path, Error *error) {
    *path = NULL;
    const char *const *folders = environment_get_list(arena, "PATH", error);
    if (!folders) return false;
    for (; *folders && !*path; folders++) {
        if (!path_is_absolute(*folders)) continue;
        const char *file =
            path_format(arena, error, "%s" PATH_SEPARATOR "%s" PROGRAM_SUFFIX, *folders, name);
        if (!file) return false;
        if (program_can_run(file)) *path = file;
    }
    return true;
}

Program *program_start(const char *const *arguments, Error *error) {
    return program_launch(arguments, false, error);
}

// Returns false if it had to be given up on. Either way, `how` says what became of it.
static bool collect(Program *program, unsigned seconds, Buffer *out, Buffer *errors, char *how,
                    size_t size) {
    uint64_t started = uv_hrtime();
    for (size_t start = out->size; out->size - start <= LARGEST_OUTPUT && !out->failed;) {
        bool ended = program_has_ended(program, how, size);
        size_t before = out->size;
        program_read(program, out);
        program_read_errors(program, errors);
        if (errors->size > QUOTED_BYTES) buffer_drop_front(errors, errors->size - QUOTED_BYTES);
        if (ended && out->size == before) return true;
        if (!ended && seconds && (uv_hrtime() - started) / 1000000000 >= seconds) {
            snprintf(how, size, "did not finish in %u seconds", seconds);
            return false;
        }
        if (out->size == before) program_wait(program, WAIT_MS);
    }
    snprintf(how, size, "printed more than there is room for");
    return false;
}

bool program_run(const char *const *arguments, unsigned seconds, Buffer *out, Error *error) {
    Program *program = program_launch(arguments, true, error);
    if (!program) return false;
    Buffer errors = {0};
    char how[128];
    bool ok =
        collect(program, seconds, out, &errors, how, sizeof how) && program_succeeded(program);
    Slice last = ascii_trim(buffer_slice(&errors));
    if (!ok)
        error_set(error, ERROR_SYSTEM, "%s %s%s%.*s", arguments[0], how, last.size ? ": " : "",
                  (int)last.size, last.data);
    buffer_free(&errors);
    program_free(program);
    return ok;
}
