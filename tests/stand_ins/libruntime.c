// Plays ONNX Runtime on a machine with an NPU. It records the calls that set up a provider, and
// passes the work on to the real library, which does it on the CPU.
//
//   STAND_IN_REAL_RUNTIME  that library
//   STAND_IN_VERSION       the version to claim
//   STAND_IN_HARDWARE      what each registered provider offers, such as "GPU,NPU"
//   STAND_IN_LEAVES        an operator that no provider takes, "all", or "one MatMul"
//   STAND_IN_BUILT_IN      a provider that needs no registering
#include "engine/onnx/ort/api.h"
#include "library.h"

#ifdef _WIN32
#include <windows.h>
#define OPEN(path) LoadLibraryA(path)
#define FUNCTION(library, name) (Function *)GetProcAddress(library, name)
typedef wchar_t PathChar;
#else
#include <dlfcn.h>
#define OPEN(path) dlopen(path, RTLD_NOW)
#define FUNCTION(library, name) (Function *)dlsym(library, name)
typedef char PathChar;
#endif

typedef void Function(void);

#define PLACE(place, result, name, ...) PLACE_##name = (place),
enum { ORT_FUNCTIONS(PLACE) ORT_AUDIT_FUNCTIONS(PLACE) PLACES };

// It is its own hardware and its own metadata.
typedef struct {
    char provider[64];
    const char *kind;
    int hardware;
} Device;

static OrtFunctions real;
static Function *table[PLACES];
static Device devices[12];
static const OrtEpDevice *device_list[COUNT_OF(devices)];
static size_t device_count;
static const char *appended = "";

// The sessions whose allocator was asked for, and what those have handed out.
static struct {
    const OrtSession *session;
    const OrtAllocator *allocator;
} mapped[8];
static size_t mapped_count;
static struct {
    const char *start;
    size_t size;
} blocks[256];
static size_t block_count;

static void record_pairs(const char *what, OrtNames keys, OrtNames values, size_t count) {
    for (size_t i = 0; i < count; i++) record("%s\t%s\t%s", what, keys[i], values[i]);
}

static OrtStatus *disable_telemetry(const OrtEnv *env) {
    record("DisableTelemetryEvents");
    return real.DisableTelemetryEvents(env);
}

static OrtStatus *register_library(OrtEnv *env, const char *name, const OrtPath *path) {
    static const char *const kinds[] = {
        [HARDWARE_CPU] = "CPU", [HARDWARE_GPU] = "GPU", [HARDWARE_NPU] = "NPU"};
    record("RegisterExecutionProviderLibrary\t%s\t" PATH_FORMAT, name, (const PathChar *)path);
    OrtStatus *status = real.RegisterExecutionProviderLibrary(env, name, path);
    for (int i = 0; !status && i < (int)COUNT_OF(kinds); i++) {
        if (!strstr(setting("STAND_IN_HARDWARE", "GPU,NPU"), kinds[i])) continue;
        Device *device = &devices[device_count];
        *device = (Device){.kind = kinds[i], .hardware = i};
        snprintf(device->provider, sizeof device->provider, "%s", name);
        device_list[device_count++] = (const OrtEpDevice *)device;
    }
    return status;
}

static OrtStatus *list_devices(const OrtEnv *env, const OrtEpDevice *const **list, size_t *count) {
    (void)env;
    *list = device_list;
    *count = device_count;
    return NULL;
}

static const Device *itself(const Device *device) {
    return device;
}

static const char *provider_of(const Device *device) {
    return device->provider;
}

static int hardware_of(const Device *device) {
    return device->hardware;
}

static const char *fact_of(const Device *device, const char *key) {
    return !strcmp(key, "ov_device") ? device->kind : !strcmp(key, "version") ? "0.0.1" : NULL;
}

static OrtStatus *append_device(OrtSessionOptions *options, OrtEnv *env, const Device *const *list,
                                size_t count, OrtNames keys, OrtNames values, size_t pairs) {
    (void)options, (void)env;
    for (size_t i = 0; i < count; i++)
        record("AppendExecutionProvider_V2\t%s\t%s", appended = list[i]->provider, list[i]->kind);
    record_pairs("option", keys, values, pairs);
    return NULL;
}

static OrtStatus *append_built_in(OrtSessionOptions *options, const char *name, OrtNames keys,
                                  OrtNames values, size_t pairs) {
    if (strcmp(name, setting("STAND_IN_BUILT_IN", "")) != 0)
        return real.SessionOptionsAppendExecutionProvider(options, name, keys, values, pairs);
    record("AppendExecutionProvider\t%s", appended = name);
    record_pairs("option", keys, values, pairs);
    return NULL;
}

static OrtStatus *add_entry(OrtSessionOptions *options, const char *key, const char *value) {
    record_pairs("entry", &key, &value, 1);
    return real.AddSessionConfigEntry(options, key, value);
}

static OrtStatus *add_run_entry(OrtRunOptions *options, const char *key, const char *value) {
    record_pairs("run entry", &key, &value, 1);
    return real.AddRunConfigEntry(options, key, value);
}

static OrtStatus *set_dynamic(OrtSession *session, OrtNames keys, OrtNames values, size_t count) {
    (void)session;
    record_pairs("dynamic option", keys, values, count);
    return NULL;
}

static OrtStatus *set_threads(OrtSessionOptions *options, int count) {
    record("SetIntraOpNumThreads\t%d", count);
    return real.SetIntraOpNumThreads(options, count);
}

static OrtStatus *add_operators(OrtSessionOptions *options, const OrtPath *path) {
    record("RegisterCustomOpsLibrary_V2\t" PATH_FORMAT, (const PathChar *)path);
    return real.RegisterCustomOpsLibrary_V2(options, path);
}

static OrtStatus *create_session(const OrtEnv *env, const OrtPath *path,
                                 const OrtSessionOptions *options, OrtSession **session) {
    record("CreateSession\t" PATH_FORMAT, (const PathChar *)path);
    return real.CreateSession(env, path, options, session);
}

static void release_session(OrtSession *session) {
    record("ReleaseSession");
    real.ReleaseSession(session);
}

static void release_env(OrtEnv *env) {
    record("ReleaseEnv");
    real.ReleaseEnv(env);
}

static OrtStatus *create_allocator(const OrtSession *session, const OrtMemoryInfo *kind,
                                   OrtAllocator **allocator) {
    record("CreateAllocator");
    OrtStatus *status = real.CreateAllocator(session, kind, allocator);
    if (status || mapped_count == COUNT_OF(mapped)) return status;
    mapped[mapped_count].session = session;
    mapped[mapped_count++].allocator = *allocator;
    return status;
}

// A driver's pages are not clean.
static OrtStatus *allocate(OrtAllocator *allocator, size_t size, void **data) {
    OrtStatus *status = real.AllocatorAlloc(allocator, size, data);
    bool is_mapped = false;
    for (size_t i = 0; i < mapped_count; i++) is_mapped |= mapped[i].allocator == allocator;
    if (status || !is_mapped || block_count == COUNT_OF(blocks)) return status;
    blocks[block_count].start = memset(*data, 0xFF, size);
    blocks[block_count++].size = size;
    return NULL;
}

static void check_reach(OrtValue *tensor, const char *name) {
    void *data = NULL;
    if (!tensor || real.GetTensorMutableData(tensor, &data) || !data) return;
    for (size_t i = 0; i < block_count; i++)
        if ((uintptr_t)data - (uintptr_t)blocks[i].start < blocks[i].size) return;
    record("out of the device's reach\t%s", name);
}

static OrtStatus *run(OrtSession *session, const OrtRunOptions *options, OrtNames input_names,
                      OrtValue *const *inputs, size_t input_count, OrtNames output_names,
                      size_t output_count, OrtValue **outputs) {
    for (size_t i = 0; i < mapped_count; i++) {
        if (mapped[i].session != session) continue;
        for (size_t j = 0; j < input_count; j++) check_reach(inputs[j], input_names[j]);
        for (size_t j = 0; j < output_count; j++) check_reach(outputs[j], output_names[j]);
    }
    return real.Run(session, options, input_names, (const OrtValue *const *)inputs, input_count,
                    output_names, output_count, outputs);
}

// The CPU provider has each node in a part of its own.
static OrtStatus *owner_of(const OrtEpAssignedSubgraph *part, const char **owner) {
    const OrtEpAssignedNode *const *nodes;
    size_t count;
    const char *type, *left = setting("STAND_IN_LEAVES", "GroupQueryAttention");
    OrtStatus *status = real.EpAssignedSubgraph_GetNodes(part, &nodes, &count);
    if (!status) status = real.EpAssignedNode_GetOperatorType(nodes[0], &type);
    if (status) return status;
    static int products;
    bool is_the_one = !strcmp(left, "one MatMul") && !strcmp(type, "MatMul") && !products++;
    *owner = is_the_one || !strcmp(left, "all") || !strcmp(left, type) ? "CPUExecutionProvider"
                                                                       : appended;
    return NULL;
}

static const char *get_version(void) {
    return setting("STAND_IN_VERSION", "1.24.0");
}

static const void *get_table(uint32_t version) {
    if (version > strtoul(get_version() + 2, NULL, 10)) return NULL;
    void *library = OPEN(setting("STAND_IN_REAL_RUNTIME", ""));
    if (!library) abort();
    const OrtEntry *entry = ((const OrtEntry *(*)(void))FUNCTION(library, "OrtGetApiBase"))();
    memcpy(table, entry->table(ORT_AUDIT_API), sizeof table);
#define BIND(place, result, name, ...) real.name = (result(*)(__VA_ARGS__))table[place];
    ORT_FUNCTIONS(BIND)
    ORT_AUDIT_FUNCTIONS(BIND)
#define PLAY(name, function) table[PLACE_##name] = (Function *)(function)
    PLAY(DisableTelemetryEvents, disable_telemetry);
    PLAY(RegisterExecutionProviderLibrary, register_library);
    PLAY(GetEpDevices, list_devices);
    PLAY(EpDevice_Device, itself);
    PLAY(EpDevice_EpMetadata, itself);
    PLAY(EpDevice_EpName, provider_of);
    PLAY(HardwareDevice_Type, hardware_of);
    PLAY(GetKeyValue, fact_of);
    PLAY(SessionOptionsAppendExecutionProvider_V2, append_device);
    PLAY(SessionOptionsAppendExecutionProvider, append_built_in);
    PLAY(AddSessionConfigEntry, add_entry);
    PLAY(AddRunConfigEntry, add_run_entry);
    PLAY(SetEpDynamicOptions, set_dynamic);
    PLAY(SetIntraOpNumThreads, set_threads);
    PLAY(RegisterCustomOpsLibrary_V2, add_operators);
    PLAY(CreateSession, create_session);
    PLAY(ReleaseSession, release_session);
    PLAY(ReleaseEnv, release_env);
    PLAY(CreateAllocator, create_allocator);
    PLAY(AllocatorAlloc, allocate);
    PLAY(Run, run);
    PLAY(EpAssignedSubgraph_GetEpName, owner_of);
    // What lies past the end of an older table is no function of the runtime's.
#define SPOIL(place, ...) table[place] = abort;
    if (version < ORT_AUDIT_API) {
        ORT_AUDIT_FUNCTIONS(SPOIL)
    }
    return table;
}

EXPORT const OrtEntry *OrtGetApiBase(void);

const OrtEntry *OrtGetApiBase(void) {
    static const OrtEntry entry = {get_table, get_version};
    record("OrtGetApiBase\tORT_DISABLE_TELEMETRY=%s", setting("ORT_DISABLE_TELEMETRY", ""));
    return &entry;
}
