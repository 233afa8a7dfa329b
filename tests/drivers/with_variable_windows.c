// Runs a program with one variable set. Usage: with_variable_windows NAME VALUE PROGRAM ARGUMENT...
#include <uv.h>

#include "os/startup.h"

static void on_exit_of_child(uv_process_t *child, int64_t status, int signal) {
    (void)signal;
    *(int *)child->data = (int)status;
    uv_close((uv_handle_t *)child, NULL);
}

int main(int argc, char **argv) {
    if (!startup(&argc, &argv) || argc < 4 || uv_os_setenv(argv[1], argv[2]) < 0) return 2;
    uv_stdio_container_t streams[3];
    for (int i = 0; i < 3; i++)
        streams[i] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = i};
    uv_process_options_t options = {.exit_cb = on_exit_of_child,
                                    .file = argv[3],
                                    .args = argv + 3,
                                    .stdio_count = 3,
                                    .stdio = streams};
    int status = 2;
    uv_process_t child = {.data = &status};
    if (uv_spawn(uv_default_loop(), &child, &options) == 0)
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return status;
}
