#include "os/startup.h"

bool startup(int *argc, char ***argv) {
    (void)argc, (void)argv;
    return true;
}
