// Plays a driver that goes wrong, in ONNX Runtime's place. FAULTY_DRIVER says how:
//   write, copy (in the C library), abort, recurse, thread (writes, on a thread of its own)
//   exit          with status 7
// and on Windows:
//   throw         a C++ exception
//   filter        writes, after it has taken over the handling of crashes
//   survive       handles an access violation, and then exits with status 7
//   a DLL's name  loads that, and exits with status 7 if it could and 8 if not
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define EXPORT __declspec(dllexport)
#else
#include <pthread.h>
#define EXPORT
#endif

static char *volatile nowhere;

static void *write_nowhere(void *unused) {
    *nowhere = 1;
    return unused;
}

static int recurse(const volatile char *above) {
    volatile char room[1024] = {*above};
    return nowhere ? 0 : recurse(room) + room[1];
}

#ifdef _WIN32
static DWORD WINAPI run_thread(void *unused) {
    return write_nowhere(unused) != NULL;
}

static void crash_on_thread(void) {
    WaitForSingleObject(CreateThread(NULL, 0, run_thread, NULL, 0, NULL), INFINITE);
}

static LONG WINAPI end_process(EXCEPTION_POINTERS *exception) {
    return TerminateProcess(GetCurrentProcess(), exception->ExceptionRecord->ExceptionCode);
}

static LONG WINAPI carry_on(EXCEPTION_POINTERS *exception) {
    (void)exception;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void fail_as_on_windows(const char *how) {
    if (!strcmp(how, "throw")) RaiseException(0xE06D7363, EXCEPTION_NONCONTINUABLE, 0, NULL);
    if (!strcmp(how, "filter")) {
        SetUnhandledExceptionFilter(end_process);
        write_nowhere(NULL);
    }
    if (!strcmp(how, "survive")) {
        AddVectoredExceptionHandler(FALSE, carry_on);
        RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, NULL);
    }
    if (strstr(how, ".dll") && !LoadLibraryA(how)) _Exit(8);
}
#else
static void crash_on_thread(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_nowhere, NULL) == 0) pthread_join(thread, NULL);
}

static void fail_as_on_windows(const char *how) {
    (void)how;
}
#endif

EXPORT const void *OrtGetApiBase(void);

const void *OrtGetApiBase(void) {
    const char *how = getenv("FAULTY_DRIVER");
    if (!how) return NULL;
    if (!strcmp(how, "write")) write_nowhere(NULL);
    if (!strcmp(how, "copy")) memmove(nowhere, how, strlen(how) + 1);
    if (!strcmp(how, "abort")) abort();
    if (!strcmp(how, "recurse")) _Exit(recurse(how));
    if (!strcmp(how, "thread")) crash_on_thread();
    fail_as_on_windows(how);
    _Exit(7);
}
