#include "engine/onnx/ort/audit.h"

#include "os/mapping.h"

typedef struct {
    bool provider_has_products, cpu_has_products;
} Findings;

bool audit_prepare(const Ort *ort, OrtSessionOptions *options, Error *error) {
    return ORT_CALL(ort, error, AddSessionConfigEntry, options,
                    "session.record_ep_graph_assignment_info", "1");
}

static bool is_product(const char *type) {
    static const char *const parts[] = {"MatMul", "Gemm", "Conv", "Einsum", "MoE"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(type, parts[i])) return true;
    return false;
}

// What a maker's tools have made of the model's own nodes.
static bool is_compiled(const char *type, const char *domain) {
    bool is_standard = !*domain || strstr(domain, "ai.onnx") || strstr(domain, "com.microsoft") ||
                       strstr(domain, "com.ms.");
    return !is_standard || strcmp(type, "EPContext") == 0;
}

// Some of AMD's custom operators are registered for the CPU provider, and drive the NPU from there.
static bool is_amd_operator(const Provider *provider, const char *domain) {
    return provider->maker == NPU_MAKER_AMD &&
           (strcmp(domain, "com.ryzenai") == 0 || strcmp(domain, "com.amd") == 0);
}

static bool audit_part(const Ort *ort, const OrtEpAssignedSubgraph *part, const Provider *provider,
                       Findings *findings, Error *error) {
    const char *owner, *type, *domain;
    const OrtEpAssignedNode *const *nodes;
    size_t count;
    if (!ORT_CALL(ort, error, EpAssignedSubgraph_GetEpName, part, &owner) ||
        !ORT_CALL(ort, error, EpAssignedSubgraph_GetNodes, part, &nodes, &count))
        return false;
    bool on_cpu = strcmp(owner, providers[PROVIDER_CPU].runtime_name) == 0;
    for (size_t i = 0; i < count; i++) {
        if (!ORT_CALL(ort, error, EpAssignedNode_GetOperatorType, nodes[i], &type) ||
            !ORT_CALL(ort, error, EpAssignedNode_GetDomain, nodes[i], &domain))
            return false;
        bool is_work = is_product(type) || is_compiled(type, domain);
        if (on_cpu ? is_amd_operator(provider, domain) : is_work)
            findings->provider_has_products = true;
        else if (is_product(type))
            findings->cpu_has_products = true;
    }
    return true;
}

// Looks for a node's `domain` field as protobuf writes it: its tag, its length, then the text.
static bool has_ryzenai_node(Mapping graph) {
    static const char field[] = "\x3A\x0B"
                                "com.ryzenai";
    for (size_t at = 0; at + strlen(field) <= graph.size; at++)
        if (graph.data[at] == (uint8_t)field[0] &&
            memcmp(graph.data + at, field, strlen(field)) == 0)
            return true;
    return false;
}

// A runtime before 1.24 keeps no record, and AMD ships one. But RyzenAI takes the nodes of its own
// domain, which can run nowhere else, and no others.
static bool audit_file(const char *file, const Provider *provider, Devices offered,
                       Devices *devices, Error *error) {
    Mapping graph = {0};
    if (provider->maker == NPU_MAKER_AMD && !mapping_open(&graph, file, error)) return false;
    *devices |= has_ryzenai_node(graph)                                 ? offered
                : offered == ON_CPU || provider->id == PROVIDER_RYZENAI ? ON_CPU
                                                                        : ON_UNKNOWN;
    mapping_close(&graph);
    return true;
}

bool audit_session(const Ort *ort, const OrtSession *session, const char *file,
                   const Provider *provider, Devices offered, Devices *devices, Error *error) {
    if (!ort->api.Session_GetEpGraphAssignmentInfo)
        return audit_file(file, provider, offered, devices, error);
    const OrtEpAssignedSubgraph *const *parts;
    size_t count;
    Findings findings = {0};
    if (!ORT_CALL(ort, error, Session_GetEpGraphAssignmentInfo, session, &parts, &count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!audit_part(ort, parts[i], provider, &findings, error)) return false;
    if (findings.provider_has_products) *devices |= offered;
    if (findings.cpu_has_products) *devices |= ON_CPU;
    return true;
}

const char *devices_name(Devices devices) {
    static const char *const names[] = {
        [0] = "CPU",
        [ON_CPU] = "CPU",
        [ON_GPU] = "GPU",
        [ON_GPU | ON_CPU] = "GPU and CPU",
        [ON_NPU] = "NPU",
        [ON_NPU | ON_CPU] = "NPU and CPU",
        [ON_NPU | ON_GPU] = "NPU and GPU",
        [ON_NPU | ON_GPU | ON_CPU] = "NPU, GPU and CPU",
    };
    return devices & ON_EMULATOR ? "emulator" : devices & ON_UNKNOWN ? "unknown" : names[devices];
}
