#include "os/crash.h"

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>
#include <unwind.h>

#include "os/file.h"

enum { MOST_FRAMES = 48, PATIENCE_SECONDS = 2, HANDLER_STACK_BYTES = 128 << 10 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
static struct sigaction earlier[COUNT_OF(fatal_signals)];
static int note_pipe;
static volatile sig_atomic_t dying_of;

typedef struct {
    CrashNote note;
    unsigned frames;
    bool past_handler;
} Walk;

// A crash in these is their caller's doing, as with abort or a bad pointer given to memcpy.
static bool is_runtime(const char *name) {
    static const char *const runtimes[] = {"libc.so",  "libm.so", "libpthread", "libstdc++",
                                           "libgcc_s", "libc++",  "ld-"};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (slice_starts_with(slice_of(name), slice_of(runtimes[i]))) return true;
    return false;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *user) {
    Walk *walk = user;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    walk->past_handler |= interrupted;
    Dl_info place;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as integers
    if (walk->past_handler && dladdr((void *)address, &place) && place.dli_fname) {
        const char *name = path_name(place.dli_fname);
        if (!is_runtime(name)) {
            memcpy(walk->note.module, name, MIN(strlen(name), sizeof walk->note.module - 1));
            return _URC_END_OF_STACK;
        }
    }
    return ++walk->frames < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void die_now(int number) {
    (void)number;
    signal(dying_of, SIG_DFL);
    raise(dying_of);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    // The walk takes the loader's lock and reads a stack that may be in ruins, so it can hang or
    // crash. The process must then still die of the first signal.
    if (dying_of && number != dying_of) die_now(number);
    bool is_fault = info->si_code > 0;
    if (!dying_of && (is_fault || info->si_pid == getpid())) {
        dying_of = number;
        signal(SIGALRM, die_now);
        alarm(PATIENCE_SECONDS);
        Walk walk = {.note.cause = (uint32_t)number};
        _Unwind_Backtrace(visit, &walk);
        if (write(note_pipe, &walk.note, sizeof walk.note) < 0) die_now(number);
        alarm(0);
    }
    // A fault comes again on return, for whoever had it before us, such as a sanitizer.
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier[i], NULL);
    if (!is_fault || number == SIGTRAP) raise(number);
}

void crash_watch(int pipe) {
    static char stack[HANDLER_STACK_BYTES]; // for when the main thread has used up its own
    note_pipe = pipe;
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &earlier[i]);
}
