#include "engine/onnx/ort/session.h"

#include "format/json.h"
#include "os/path.h"

// A folder for an NPU asks for few threads, to leave the power to that.
static unsigned count_threads(const Attachment *attachment, const json_t *asked) {
    unsigned threads = load_thread_count(attachment->load);
    double own = json_number_value(json_member(asked, "intra_op_num_threads"));
    return !attachment->load->threads && own >= 1 && own < threads ? (unsigned)own : threads;
}

static int optimization_level(const json_t *asked) {
    Slice level = json_slice(json_member(asked, "graph_optimization_level"));
    return slice_is(level, "ORT_DISABLE_ALL")       ? OPTIMIZE_NOTHING
           : slice_is(level, "ORT_ENABLE_BASIC")    ? OPTIMIZE_BASIC
           : slice_is(level, "ORT_ENABLE_EXTENDED") ? OPTIMIZE_EXTENDED
                                                    : OPTIMIZE_ALL;
}

static bool set_general_options(Attachment *attachment, const json_t *asked, Error *error) {
    const Ort *ort = attachment->ort;
    OrtSessionOptions *options = attachment->options;
    attachment->threads = count_threads(attachment, asked);
    // Each stage has threads of its own, which must not spin while the next stage runs.
    return ORT_CALL(ort, error, AddSessionConfigEntry, options, "session.force_spinning_stop",
                    "1") &&
           ORT_CALL(ort, error, SetIntraOpNumThreads, options, (int)attachment->threads) &&
           ORT_CALL(ort, error, SetSessionGraphOptimizationLevel, options,
                    optimization_level(asked)) &&
           (!json_is_false(json_member(asked, "enable_cpu_mem_arena")) ||
            ORT_CALL(ort, error, DisableCpuMemArena, options)) &&
           (!json_is_false(json_member(asked, "enable_mem_pattern")) ||
            ORT_CALL(ort, error, DisableMemPattern, options));
}

static bool set_provider(Attachment *attachment, Error *error) {
    static Attach *const makers[PROVIDER_COUNT] = {
        [PROVIDER_QNN] = attach_qnn,
        [PROVIDER_RYZENAI] = attach_ryzenai,
        [PROVIDER_VITISAI] = attach_vitisai,
        [PROVIDER_OPENVINO] = attach_openvino,
    };
    const Ort *ort = attachment->ort;
    Attach *attach = makers[attachment->wishes->provider->id];
    if (!attach) return add_entries(ort, attachment->options, attachment->wishes->entries, error);
    return audit_prepare(ort, attachment->options, error) && attach(attachment, error);
}

// Only a fault is worth another try.
static bool explain(const Attachment *attachment, OrtStatus *status, Error *error) {
    const Ort *ort = attachment->ort;
    const Wishes *wishes = attachment->wishes;
    int failure = ort->api.GetErrorCode(status);
    ort_check(ort, status, error);
    bool is_damaged = failure == FAILURE_NO_FILE || failure == FAILURE_BAD_FILE;
    bool is_foreign = failure == FAILURE_NO_KERNEL || failure == FAILURE_BAD_GRAPH ||
                      strstr(error->message, "is not a registered function/op");
    if (ort->complaints && !strstr(ort->complaint, "Exception during"))
        error_set(error, ERROR_FAULT, "%.580s, after: %s", error->message, ort->complaint);
    if (is_damaged)
        return FAIL(error, ERROR_DAMAGED, "%.800s; download the model again", error->message);
    if (is_foreign && wishes->library && wishes->provider->maker != NPU_MAKER_AMD)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%.600s; the model asks for %.*s, but Belay loads no library that a folder "
                    "names, so use another export",
                    error->message, SLICE_ARGS(slice_of(wishes->library)));
    if (is_foreign)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%.800s; use an export for this machine and this release of the %s provider",
                    error->message, wishes->provider->name);
    return false;
}

static bool load(Graph *graph, const char *file, const Attachment *attachment, Error *error) {
    const Ort *ort = graph->ort;
    graph->path = path_format(&graph->arena, error, "%s/%s", attachment->folder, file);
    const NativeChar *native = graph->path ? path_native(&graph->arena, graph->path, error) : NULL;
    if (!native) return false;
    OrtStatus *status =
        ort->api.CreateSession(ort->env, native, attachment->options, &graph->session);
    return !status || explain(attachment, status, error);
}

static bool set_run_options(Graph *graph, json_t *entries, Error *error) {
    const char *key;
    json_t *value;
    if (json_object_size(entries) &&
        !ORT_CALL(graph->ort, error, CreateRunOptions, &graph->run_options))
        return false;
    json_object_foreach(entries, key, value) {
        if (!ORT_CALL(graph->ort, error, AddRunConfigEntry, graph->run_options, key,
                      json_string_value(value)))
            return false;
    }
    return true;
}

// It is a hint, which older drivers refuse.
static void set_workload(const Graph *graph, const char *workload) {
    const char *key = "ep.dynamic.workload_type";
    Error ignored;
    ORT_CALL(graph->ort, &ignored, SetEpDynamicOptions, graph->session, &key, &workload, 1);
}

bool session_create(Graph *graph, const GraphSettings *settings, Attachment *attachment,
                    Error *error) {
    const Ort *ort = graph->ort;
    if (!ORT_CALL(ort, error, CreateSessionOptions, &attachment->options)) return false;
    bool ok = set_general_options(attachment, settings->session_options, error) &&
              set_provider(attachment, error) && load(graph, settings->file, attachment, error);
    ort->api.ReleaseSessionOptions(attachment->options);
    if (ok && attachment->workload) set_workload(graph, attachment->workload);
    return ok && set_run_options(graph, attachment->wishes->run_entries, error) &&
           (!attachment->needs_device_memory ||
            memory_use_device(&graph->memory, ort, graph->session, error));
}
