#include "engine/onnx/ort/audit.h"

typedef struct {
    bool provider_has_nodes, cpu_has_products;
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
        if (!on_cpu || is_amd_operator(provider, domain))
            findings->provider_has_nodes = true;
        else if (is_product(type))
            findings->cpu_has_products = true;
    }
    return true;
}

bool audit_session(const Ort *ort, const OrtSession *session, const Provider *provider,
                   Devices offered, Devices *devices, Error *error) {
    if (!ort->api.Session_GetEpGraphAssignmentInfo) {
        *devices |= offered == ON_CPU ? ON_CPU : ON_UNKNOWN;
        return true;
    }
    const OrtEpAssignedSubgraph *const *parts;
    size_t count;
    Findings findings = {0};
    if (!ORT_CALL(ort, error, Session_GetEpGraphAssignmentInfo, session, &parts, &count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!audit_part(ort, parts[i], provider, &findings, error)) return false;
    if (findings.provider_has_nodes) *devices |= offered;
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
