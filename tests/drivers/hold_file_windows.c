// Holds a file open as a virus scanner would, until standard input ends.
// Usage: hold_file_windows FILE alone|reading
#include <stdio.h>
#include <string.h>
#include <windows.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    DWORD shares = strcmp(argv[2], "reading") == 0 ? FILE_SHARE_READ : 0;
    if (CreateFileA(argv[1], GENERIC_READ, shares, NULL, OPEN_EXISTING, 0, NULL) ==
        INVALID_HANDLE_VALUE)
        return 1;
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) continue;
    return 0;
}
