// One program is both the host and, started again by it, each worker.
#include "cli/cli.h"
#include "os/startup.h"
#include "worker/worker.h"

int main(int argc, char **argv) {
    if (!startup(&argc, &argv)) return 1;
    if (argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0) return worker_main(engine_load);
    return cli_main(argc, argv);
}
