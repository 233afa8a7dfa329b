#include "store/onnx_folder.h"

#include "base/ascii.h"
#include "format/json.h"
#include "os/file.h"
#include "os/path.h"
#include "protocol/location.h"

// The limits end a search of a vast folder, or of one with a loop of links.
enum { DEEPEST = 5, MOST_VISITS = 4096 };

static bool option_has(const json_t *options, const char *key, const char *word) {
    Slice value = json_slice(json_member(options, key));
    for (; value.size; value = slice_from(value, 1))
        if (ascii_starts_with(value, word)) return true;
    return false;
}

static Target provider_target(Slice provider, const json_t *options) {
    if (ascii_starts_with(provider, "cpu")) return (Target){.device = DEVICE_CPU};
    if (ascii_starts_with(provider, "vitisai")) return (Target){DEVICE_NPU, NPU_MAKER_AMD};
    if (ascii_starts_with(provider, "ryzenai")) {
        bool is_npu_only = option_has(options, "hybrid_opt_token_backend", "npu");
        return (Target){is_npu_only ? DEVICE_NPU : DEVICE_HYBRID, NPU_MAKER_AMD};
    }
    if (ascii_starts_with(provider, "qnn") && !option_has(options, "backend_type", "gpu") &&
        !option_has(options, "backend_path", "qnngpu"))
        return (Target){DEVICE_NPU, NPU_MAKER_QUALCOMM};
    if (ascii_starts_with(provider, "openvino")) {
        if (option_has(options, "device_type", "npu")) return (Target){DEVICE_NPU, NPU_MAKER_INTEL};
        if (!option_has(options, "device_type", "gpu")) return (Target){.device = DEVICE_CPU};
    }
    return (Target){.device = DEVICE_GPU};
}

// `owner` is the decoder or one of its stages.
static Target session_target(const json_t *owner) {
    const json_t *session = json_member(owner, "session_options");
    void *first = json_object_iter(json_array_get(json_member(session, "provider_options"), 0));
    if (first)
        return provider_target(slice_of(json_object_iter_key(first)),
                               json_object_iter_value(first));
    // AMD's older hybrid folders name no provider, only their operators' library.
    if (option_has(session, "custom_ops_library", "onnx_custom_ops"))
        return (Target){DEVICE_HYBRID, NPU_MAKER_AMD};
    return (Target){.device = DEVICE_CPU};
}

Target onnx_folder_target(const json_t *genai_config) {
    const json_t *decoder = json_member(json_member(genai_config, "model"), "decoder");
    const json_t *pipeline = json_member(decoder, "pipeline");
    Target target = session_target(decoder);
    for (size_t i = 0; i < json_array_size(pipeline); i++) {
        const char *name;
        json_t *stage;
        json_object_foreach(json_array_get(pipeline, i), name, stage) {
            if (target.device == DEVICE_CPU) target = session_target(stage);
        }
    }
    return target;
}

const char *device_name(Device device) {
    static const char *const names[] = {[DEVICE_NPU] = "NPU",
                                        [DEVICE_HYBRID] = "NPU and GPU",
                                        [DEVICE_CPU] = "CPU",
                                        [DEVICE_GPU] = "GPU"};
    return names[device];
}

typedef struct {
    Arena *arena;
    bool takes_files; // and otherwise models
    Buffer paths;     // of const char *
    size_t visits;
    Error *error;
} Walk;

static void take(Walk *walk, const char *path) {
    buffer_append(&walk->paths, (const void *)&path, sizeof path);
}

static bool visit(Walk *walk, const char *path, int depth) {
    FileInfo info;
    Error problem;
    if (!file_info(path, &info, &problem) || !info.is_folder) {
        if (walk->takes_files) take(walk, path);
        return true;
    }
    if (location_engine(path) == ENGINE_ONNX && (depth || !walk->takes_files)) {
        if (!walk->takes_files) take(walk, path);
        return true;
    }
    if (depth == DEEPEST) return true;
    FolderEntries entries;
    if (!folder_list(walk->arena, path, &entries, walk->error))
        return walk->error->code != ERROR_MEMORY;
    for (size_t i = 0; i < entries.count && walk->visits++ < MOST_VISITS; i++) {
        if (entries.names[i][0] == '.') continue;
        const char *child = path_format(walk->arena, walk->error, "%s/%s", path, entries.names[i]);
        if (!child || !visit(walk, child, depth + 1)) return false;
    }
    return true;
}

static bool walk_from(Walk walk, const char *path, FolderEntries *out) {
    bool ok = visit(&walk, path, 0);
    out->count = walk.paths.size / sizeof *out->names;
    out->names = (const char **)(void *)arena_copy(walk.arena, buffer_slice(&walk.paths));
    ok = ok && ((out->names && !walk.paths.failed) || FAIL_MEMORY(walk.error));
    buffer_free(&walk.paths);
    return ok;
}

bool onnx_folders_below(Arena *arena, const char *path, FolderEntries *folders, Error *error) {
    return walk_from((Walk){.arena = arena, .error = error}, path, folders);
}

bool onnx_folder_files(Arena *arena, const char *folder, FolderEntries *files, Error *error) {
    return walk_from((Walk){.arena = arena, .takes_files = true, .error = error}, folder, files);
}
