// Runs a program on a console of its own, as Windows Terminal would. Standard input is the
// keyboard, and standard output the screen. Usage: terminal_windows PROGRAM ARGUMENT...
// Ends by telling the program's exit status.
#include <stdio.h>
#include <windows.h>

typedef struct {
    HANDLE from, to;
} Relay;

static DWORD WINAPI relay(void *argument) {
    const Relay *ends = argument;
    char bytes[4096];
    for (DWORD size; ReadFile(ends->from, bytes, sizeof bytes, &size, NULL) && size;)
        WriteFile(ends->to, bytes, size, &size, NULL);
    return 0;
}

static wchar_t *after_own_name(wchar_t *line) {
    for (BOOL quoted = FALSE; *line && (quoted || *line != L' '); line++) quoted ^= *line == L'"';
    return line + wcsspn(line, L" ");
}

int main(void) {
    static Relay keyboard, screen;
    static void *attributes[64];
    keyboard.from = GetStdHandle(STD_INPUT_HANDLE);
    screen.to = GetStdHandle(STD_OUTPUT_HANDLE);
    HANDLE input, output;
    HPCON console;
    STARTUPINFOEXW info = {.StartupInfo = {.cb = sizeof info, .dwFlags = STARTF_USESTDHANDLES},
                           .lpAttributeList = (void *)attributes};
    PROCESS_INFORMATION child;
    SetConsoleCtrlHandler(NULL, FALSE); // the child would inherit a deafness to Ctrl-C
    if (!CreatePipe(&input, &keyboard.to, NULL, 0) || !CreatePipe(&screen.from, &output, NULL, 0) ||
        CreatePseudoConsole((COORD){200, 50}, input, output, 0, &console) != S_OK ||
        !InitializeProcThreadAttributeList(info.lpAttributeList, 1, 0,
                                           &(SIZE_T){sizeof attributes}) ||
        !UpdateProcThreadAttribute(info.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE,
                                   console, sizeof console, NULL, NULL) ||
        !CreateProcessW(NULL, after_own_name(GetCommandLineW()), NULL, NULL, FALSE,
                        EXTENDED_STARTUPINFO_PRESENT, NULL, NULL, &info.StartupInfo, &child)) {
        printf("[cannot start: error %lu]\n", GetLastError());
        return 1;
    }
    CloseHandle(input);
    CloseHandle(output);
    HANDLE showing = CreateThread(NULL, 0, relay, &screen, 0, NULL);
    HANDLE ends[] = {child.hProcess, CreateThread(NULL, 0, relay, &keyboard, 0, NULL)};
    if (WaitForMultipleObjects(2, ends, FALSE, INFINITE) != WAIT_OBJECT_0)
        TerminateProcess(child.hProcess, 1);
    ClosePseudoConsole(console);
    WaitForSingleObject(showing, 5000);
    DWORD status = 1;
    GetExitCodeProcess(child.hProcess, &status);
    printf("[exit 0x%lX]\n", status);
    return 0;
}
