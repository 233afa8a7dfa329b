// Plays a library that must never be loaded.
#include "library.h"

__attribute__((constructor)) static void trip(void) {
    record("tripped");
}
