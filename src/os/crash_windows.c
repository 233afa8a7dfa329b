#include "os/crash.h"

#include "os/wide_windows.h"

#include <psapi.h>
#include <signal.h>
#include <stdlib.h>

#include "base/ascii.h"

enum {
    MOST_FRAMES = 48,
    OVERFLOW_WAIT_MS = 5000,
    HELPER_STACK_BYTES = 64 << 10,
    ABORT_CODE = 0x40000015
};

static CrashNote *shared_note;
static HANDLE overflowed; // an event
static void *volatile overflow_address;

// NOLINTBEGIN(bugprone-signal-handler): abort calls its handler directly, and interrupts nothing

// A crash in these is their caller's doing, as with a bad pointer given to memcpy.
static bool is_runtime(const char *name) {
    static const char *const runtimes[] = {"ntdll.",    "kernel32.", "kernelbase.", "ucrtbase",
                                           "vcruntime", "msvcp",     "msvcrt."};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (ascii_starts_with(slice_of(name), runtimes[i])) return true;
    return false;
}

// This asks the kernel, not the loader, whose lock the crashed code may hold.
static bool name_module(void *address, CrashNote *note) {
    wchar_t path[1024];
    DWORD size = GetMappedFileNameW(GetCurrentProcess(), address, path, COUNT_OF(path));
    if (!size || size >= COUNT_OF(path) - 1) return false;
    const wchar_t *slash = wcsrchr(path, L'\\');
    return WideCharToMultiByte(CP_UTF8, 0, slash ? slash + 1 : path, -1, note->module,
                               sizeof note->module, NULL, NULL) &&
           !is_runtime(note->module);
}

// The stack starts with our handlers. The runtime's frames follow, and then whoever called those.
static bool name_caller(CrashNote *note) {
    void *frames[MOST_FRAMES];
    size_t count = CaptureStackBackTrace(0, MOST_FRAMES, frames, NULL), at = 0;
    while (at < count && name_module(frames[at], note)) at++;
    while (at < count && !name_module(frames[at], note)) at++;
    return at < count;
}

__attribute__((noinline)) static void take_note(DWORD code, void *address) {
    CrashNote note = {.cause = code};
    if (!(address && name_module(address, &note)) && !name_caller(&note)) note.module[0] = '\0';
    *shared_note = note;
}

// A thread that has used up its stack has no room to take the note, so this one stands by.
static DWORD WINAPI await_overflow(void *unused) {
    (void)unused;
    WaitForSingleObject(overflowed, INFINITE);
    take_note(EXCEPTION_STACK_OVERFLOW, overflow_address);
    return TerminateProcess(GetCurrentProcess(), EXCEPTION_STACK_OVERFLOW);
}

// Any library may replace the filter below, so each grave exception is noted as it is raised.
static LONG WINAPI on_exception(EXCEPTION_POINTERS *exception) {
    const EXCEPTION_RECORD *record = exception->ExceptionRecord;
    if (record->ExceptionCode == EXCEPTION_STACK_OVERFLOW) {
        overflow_address = record->ExceptionAddress;
        if (SetEvent(overflowed)) Sleep(OVERFLOW_WAIT_MS);
        TerminateProcess(GetCurrentProcess(), EXCEPTION_STACK_OVERFLOW);
    }
    if (record->ExceptionCode >> 30 == 3 || record->ExceptionCode == EXCEPTION_BREAKPOINT)
        take_note(record->ExceptionCode, record->ExceptionAddress);
    return EXCEPTION_CONTINUE_SEARCH;
}

// Ends at once: an orderly exit would run the crashed library's code, and reporting takes seconds.
static LONG WINAPI on_unhandled(EXCEPTION_POINTERS *exception) {
    const EXCEPTION_RECORD *record = exception->ExceptionRecord;
    if (shared_note->cause != record->ExceptionCode)
        take_note(record->ExceptionCode, record->ExceptionAddress);
    TerminateProcess(GetCurrentProcess(), record->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
}

// Left alone, abort raises an exception that no handler sees.
static void on_abort(int number) {
    (void)number;
    take_note(ABORT_CODE, NULL);
    TerminateProcess(GetCurrentProcess(), ABORT_CODE);
}

// NOLINTEND(bugprone-signal-handler)

void crash_watch(CrashNote *note) {
    shared_note = note;
    overflowed = CreateEventW(NULL, TRUE, FALSE, NULL);
    HANDLE helper =
        overflowed ? CreateThread(NULL, HELPER_STACK_BYTES, await_overflow, NULL, 0, NULL) : NULL;
    if (helper) CloseHandle(helper);
    AddVectoredExceptionHandler(TRUE, on_exception);
    SetUnhandledExceptionFilter(on_unhandled);
    signal(SIGABRT, on_abort);
}
