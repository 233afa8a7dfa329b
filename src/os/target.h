// What this build of Belay is for, which any library that it loads must be for too.
#pragma once

#ifdef _WIN32
#define TARGET_SYSTEM "windows"
#define LIBRARY_FILE(name) name ".dll"
#else
#define TARGET_SYSTEM "linux"
#define LIBRARY_FILE(name) "lib" name ".so"
#endif

#if defined(__aarch64__)
#define TARGET_IS_ARM 1
#define TARGET_NAME TARGET_SYSTEM "-arm64"
#else
#define TARGET_IS_ARM 0
#define TARGET_NAME TARGET_SYSTEM "-x64"
#endif
