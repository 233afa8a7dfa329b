#include "os/spawn_windows.h"

#include <stdio.h>

#include "os/path.h"

enum { STREAM_COUNT = 3, ATTRIBUTE_COUNT = 2 };

// By the C library's rules: backslashes are doubled only before a quote.
static void append_argument(Buffer *line, const char *argument) {
    if (line->size) buffer_append_byte(line, ' ');
    if (*argument && !strpbrk(argument, " \t\n\v\"")) {
        buffer_append_text(line, argument);
        return;
    }
    buffer_append_byte(line, '"');
    for (size_t slashes = 0;; argument++) {
        if (!*argument || *argument == '"')
            for (size_t i = 0; i < slashes + (*argument == '"'); i++)
                buffer_append_byte(line, '\\');
        if (!*argument) break;
        slashes = *argument == '\\' ? slashes + 1 : 0;
        buffer_append_byte(line, *argument);
    }
    buffer_append_byte(line, '"');
}

static wchar_t *command_line(Arena *arena, const char *const *arguments) {
    Buffer line = {0};
    for (; *arguments; arguments++) append_argument(&line, *arguments);
    wchar_t *wide = line.failed ? NULL : wide_from_utf8(arena, line.data);
    buffer_free(&line);
    return wide;
}

static HANDLE make_job(void) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                       JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    if (!job ||
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits))
        return job;
    CloseHandle(job);
    return NULL;
}

// The list may name no handle twice.
static size_t list_handles(const STARTUPINFOW *info, HANDLE extra, HANDLE list[STREAM_COUNT + 1]) {
    HANDLE all[] = {info->hStdInput, info->hStdOutput, info->hStdError, extra};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        size_t at = 0;
        while (at < count && list[at] != all[i]) at++;
        if (at == count && all[i]) list[count++] = all[i];
    }
    return count;
}

// The process is born in its job, so there is no moment at which it could outlive us.
static DWORD create(Arena *arena, Spawned *child, const Spawn *spawn, HANDLE null) {
    STARTUPINFOEXW info = {.StartupInfo = {.cb = sizeof info,
                                           .dwFlags = STARTF_USESTDHANDLES,
                                           .hStdInput = spawn->input ? spawn->input : null,
                                           .hStdOutput = spawn->output ? spawn->output : null,
                                           .hStdError = spawn->errors ? spawn->errors : null}};
    HANDLE handles[STREAM_COUNT + 1];
    size_t count = list_handles(&info.StartupInfo, spawn->extra, handles);
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, ATTRIBUTE_COUNT, 0, &size);
    LPPROC_THREAD_ATTRIBUTE_LIST attributes = info.lpAttributeList = arena_alloc(arena, size, 1);
    Error ignored;
    const wchar_t *program = path_native(arena, spawn->arguments[0], &ignored);
    wchar_t *line = command_line(arena, spawn->arguments);
    if (!attributes || !program || !line) return ERROR_OUTOFMEMORY;
    if (!InitializeProcThreadAttributeList(attributes, ATTRIBUTE_COUNT, 0, &size))
        return GetLastError();
    DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP |
                  (spawn->shares_console ? 0 : CREATE_NO_WINDOW);
    PROCESS_INFORMATION made = {0};
    bool ok = UpdateProcThreadAttribute(attributes, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles,
                                        count * sizeof *handles, NULL, NULL) &&
              UpdateProcThreadAttribute(attributes, 0, PROC_THREAD_ATTRIBUTE_JOB_LIST, &child->job,
                                        sizeof child->job, NULL, NULL) &&
              CreateProcessW(program, line, NULL, NULL, TRUE, flags, NULL, NULL, &info.StartupInfo,
                             &made);
    DWORD code = ok ? 0 : GetLastError();
    DeleteProcThreadAttributeList(attributes);
    if (ok) CloseHandle(made.hThread);
    child->process = made.hProcess;
    child->id = made.dwProcessId;
    return code;
}

DWORD spawn_start(Spawned *child, const Spawn *spawn) {
    *child = (Spawned){.job = make_job()};
    if (!child->job) return GetLastError();
    SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
    HANDLE null =
        CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                    &inherited, OPEN_EXISTING, 0, NULL);
    Arena arena = {0};
    DWORD code = null == INVALID_HANDLE_VALUE ? GetLastError() : create(&arena, child, spawn, null);
    arena_free(&arena);
    if (null != INVALID_HANDLE_VALUE) CloseHandle(null);
    if (code) spawn_release(child);
    return code;
}

void spawn_kill(const Spawned *child) {
    TerminateJobObject(child->job, 1);
}

bool spawn_has_ended(const Spawned *child, DWORD *status) {
    return WaitForSingleObject(child->process, 0) == WAIT_OBJECT_0 &&
           GetExitCodeProcess(child->process, status);
}

void spawn_release(Spawned *child) {
    if (child->process) CloseHandle(child->process);
    if (child->job) CloseHandle(child->job);
    *child = (Spawned){0};
}

static const char *meaning_of(DWORD status) {
    static const struct {
        DWORD status;
        const char *words;
    } meanings[] = {
        {0x40000015, "abort"},
        {0x80000003, "breakpoint"},
        {0xC0000005, "access violation"},
        {0xC0000006, "a mapped file could not be read"},
        {0xC0000017, "out of memory"},
        {0xC000001D, "illegal instruction"},
        {0xC000007B, "a DLL is for another architecture"},
        {0xC0000094, "division by zero"},
        {0xC00000FD, "stack overflow"},
        {0xC0000135, "a DLL is missing"},
        {0xC0000139, "a DLL is too old"},
        {0xC000013A, "Ctrl-C"},
        {0xC0000142, "a DLL failed to start"},
        {0xC0000374, "heap corruption"},
        {0xC0000409, "abort or failed security check"},
        {0xE06D7363, "C++ exception"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (meanings[i].status == status) return meanings[i].words;
    return NULL;
}

void spawn_describe_end(DWORD status, const char *module, char *how, size_t size) {
    const char *meaning = meaning_of(status);
    bool is_exception = meaning || *module || status >> 28 == 0xC;
    if (is_exception)
        snprintf(how, size, "was killed by 0x%08lX%s%s%s%s%s", status, *module ? " in " : "",
                 module, meaning ? " (" : "", meaning ? meaning : "", meaning ? ")" : "");
    else
        snprintf(how, size, "exited with status %ld", (long)status);
}
