#include "os/startup.h"

#include "os/wide_windows.h"

#include <corecrt_startup.h>
#include <stdlib.h>

// The manifest gives `main` UTF-8 only from Windows 10 1903. The C library splits the line, since
// CommandLineToArgvW reads doubled quotes unlike other programs.
static bool use_utf8_arguments(int *argc, char ***argv) {
    static Arena arena; // lasts as long as the process
    if (_configure_wide_argv(_crt_argv_unexpanded_arguments) != 0 || !__wargv) return false;
    int count = 0;
    while (__wargv[count]) count++;
    char **arguments = ARENA_NEW(&arena, char *, (size_t)count + 1);
    if (!arguments) return false;
    for (int i = 0; i < count; i++)
        if (!(arguments[i] = wide_to_utf8(&arena, __wargv[i]))) return false;
    *argc = count;
    *argv = arguments;
    return true;
}

bool startup(int *argc, char ***argv) {
    // A dialog would hold a dead process, and so its request, until someone clicks.
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    _set_error_mode(_OUT_TO_STDERR);
    SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    SetDllDirectoryW(L""); // for a library that asks for the older order
    return use_utf8_arguments(argc, argv);
}
