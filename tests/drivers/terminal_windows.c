// Runs a program on a console of its own, as Windows Terminal would. Standard input is the
// keyboard, and standard output the screen. Usage: terminal_windows PROGRAM ARGUMENT...
// Ends by telling the program's exit status.
#include <stdio.h>
#include <windows.h>

enum { CTRL_C = 3, CODE_PAGE_LEFT_CHANGED = 0xC0DE };

typedef struct {
    HANDLE from, to, ctrl_c;
} Relay;

static DWORD WINAPI relay(void *argument) {
    const Relay *ends = argument;
    char bytes[4096];
    for (DWORD size; ReadFile(ends->from, bytes, sizeof bytes, &size, NULL) && size;)
        if (ends->ctrl_c && size == 1 && bytes[0] == CTRL_C)
            SetEvent(ends->ctrl_c);
        else
            WriteFile(ends->to, bytes, size, &size, NULL);
    return 0;
}

static wchar_t *after_own_name(wchar_t *line) {
    for (BOOL quoted = FALSE; *line && (quoted || *line != L' '); line++) quoted ^= *line == L'"';
    return line + wcsspn(line, L" ");
}

static BOOL WINAPI ignore(DWORD event) {
    return event == CTRL_C_EVENT;
}

// Wine takes the byte for the end of the keyboard, so there the shell is asked to press the key.
static HANDLE ctrl_c_event(const wchar_t *name) {
    BOOL is_wine = GetProcAddress(GetModuleHandleW(L"ntdll"), "wine_get_version") != NULL;
    return is_wine ? CreateEventW(NULL, FALSE, FALSE, name) : NULL;
}

static void wait_for(HANDLE process, HANDLE ctrl_c, HANDLE input) {
    INPUT_RECORD key = {KEY_EVENT, {.KeyEvent = {TRUE, 1, 'C', 0, {CTRL_C}, LEFT_CTRL_PRESSED}}};
    HANDLE events[] = {process, ctrl_c};
    while (WaitForMultipleObjects(ctrl_c ? 2 : 1, events, FALSE, INFINITE) == WAIT_OBJECT_0 + 1)
        WriteConsoleInputW(input, &key, 1, &(DWORD){0});
}

// This program runs again on the console, as a shell would, and hands that on as the streams.
static int play_shell(HANDLE ctrl_c) {
    SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
    DWORD access = GENERIC_READ | GENERIC_WRITE, shares = FILE_SHARE_READ | FILE_SHARE_WRITE;
    STARTUPINFOW info = {.cb = sizeof info, .dwFlags = STARTF_USESTDHANDLES};
    info.hStdInput = CreateFileW(L"CONIN$", access, shares, &inherited, OPEN_EXISTING, 0, NULL);
    info.hStdOutput = info.hStdError =
        CreateFileW(L"CONOUT$", access, shares, &inherited, OPEN_EXISTING, 0, NULL);
    SetConsoleCtrlHandler(NULL, FALSE); // the child would inherit a deafness to Ctrl-C
    SetConsoleCtrlHandler(ignore, TRUE);
    UINT code_page = GetConsoleOutputCP();
    PROCESS_INFORMATION child;
    DWORD status = 1;
    if (CreateProcessW(NULL, after_own_name(GetCommandLineW()), NULL, NULL, TRUE, 0, NULL, NULL,
                       &info, &child)) {
        wait_for(child.hProcess, ctrl_c, info.hStdInput);
        GetExitCodeProcess(child.hProcess, &status);
    }
    if (GetConsoleOutputCP() != code_page) status = CODE_PAGE_LEFT_CHANGED;
    char report[32];
    WriteFile(info.hStdOutput, report, (DWORD)wsprintfA(report, "[exit 0x%lX]\n", status), &status,
              NULL);
    return 0;
}

int main(void) {
    wchar_t name[32];
    if (GetEnvironmentVariableW(L"TERMINAL_NAME", name, 32)) return play_shell(ctrl_c_event(name));
    wsprintfW(name, L"terminal-%lu", GetCurrentProcessId());
    SetEnvironmentVariableW(L"TERMINAL_NAME", name);
    HANDLE job = CreateJobObjectW(NULL, NULL);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job, GetCurrentProcess());
    static Relay keyboard, screen;
    static void *attributes[64];
    keyboard.ctrl_c = ctrl_c_event(name);
    keyboard.from = GetStdHandle(STD_INPUT_HANDLE);
    screen.to = GetStdHandle(STD_OUTPUT_HANDLE);
    HANDLE input, output;
    HPCON console;
    STARTUPINFOEXW info = {.StartupInfo = {.cb = sizeof info, .dwFlags = STARTF_USESTDHANDLES},
                           .lpAttributeList = (void *)attributes};
    PROCESS_INFORMATION child;
    if (!CreatePipe(&input, &keyboard.to, NULL, 0) || !CreatePipe(&screen.from, &output, NULL, 0) ||
        CreatePseudoConsole((COORD){200, 50}, input, output, 0, &console) != S_OK ||
        !InitializeProcThreadAttributeList(info.lpAttributeList, 1, 0,
                                           &(SIZE_T){sizeof attributes}) ||
        !UpdateProcThreadAttribute(info.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE,
                                   console, sizeof console, NULL, NULL) ||
        !CreateProcessW(NULL, GetCommandLineW(), NULL, NULL, FALSE, EXTENDED_STARTUPINFO_PRESENT,
                        NULL, NULL, &info.StartupInfo, &child)) {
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
    puts("[exit of the terminal]");
    return 0;
}
