// What the files for Windows share: UTF-16 text, and the system's error codes.
#pragma once

#include <windows.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

// Bad sequences become U+FFFD, both ways. NULL without memory.
wchar_t *wide_from_utf8(Arena *arena, const char *text);
char *wide_to_utf8(Arena *arena, const wchar_t *text);
void wide_append(Buffer *out, const wchar_t *text, size_t count);

// Like file_fail, for a code from GetLastError.
bool windows_fail(Error *error, const char *action, const char *path, DWORD code);
// Opens a file and lets others do as they like with it. NULL once `error` is filled.
HANDLE windows_open(const char *path, DWORD access, DWORD disposition, Error *error);
// A string from the registry, or "".
const char *windows_registry_text(Arena *arena, HKEY key, const wchar_t *subkey,
                                  const wchar_t *name);
