// How this system names things, for tables of other makers' files.
#pragma once

#ifdef _WIN32
#define SYSTEM_NAME "windows"
#define LIBRARY_PREFIX ""
#define LIBRARY_SUFFIX ".dll"
#define PROGRAM_SUFFIX ".exe"
#define PATH_SEPARATOR "\\" // the usual one; "/" works too
#define PATH_LIST_SEPARATOR ";"
#define DEFAULT_HOME_TEXT "%LOCALAPPDATA%\\Belay"
#else
#define SYSTEM_NAME "linux"
#define LIBRARY_PREFIX "lib"
#define LIBRARY_SUFFIX ".so"
#define PROGRAM_SUFFIX ""
#define PATH_SEPARATOR "/"
#define PATH_LIST_SEPARATOR ":"
#define DEFAULT_HOME_TEXT "~/.belay"
#endif

#ifdef __aarch64__
#define SYSTEM_ARCHITECTURE "arm64"
#else
#define SYSTEM_ARCHITECTURE "x64"
#endif

// LIBRARY_FILE("QnnHtp") is "libQnnHtp.so" or "QnnHtp.dll".
#define LIBRARY_FILE(stem) LIBRARY_PREFIX stem LIBRARY_SUFFIX
