// The computer: what it has, and why no NPU is in use.
#include "os/machine.h"
#include "cli/validate/findings.h"
#include "os/cpu.h"
#include "os/environment.h"
#include "os/isa.h"
#include "runtimes/flm.h"
#include "runtimes/search.h"

// Leaves out what is not known.
static json_t *put_known(json_t *object, const char *key, const char *text) {
    return text && *text ? json_put(object, key, json_line("%s", text)) : object;
}

static json_t *words_of(const char *text) {
    json_t *words = json_array();
    for (size_t size; *text; text += size + (text[size] == ' ')) {
        size = strcspn(text, " ");
        words = json_push(words, json_stringn(text, size));
    }
    return words;
}

static json_t *describe_npus(const Npu *npu) {
    static const char *const states[] = {
        [NPU_NO_DRIVER] = "no_driver",
        [NPU_STOPPED] = "stopped",
        [NPU_NO_DEVICE_FILE] = "no_device_file",
        [NPU_NO_PERMISSION] = "no_permission",
        [NPU_USABLE] = "usable",
    };
    json_t *all = json_array();
    for (; npu; npu = npu->next) {
        json_t *entry = json_pack("{ss ss}", "name", npu->name, "state", states[npu->state]);
        entry = put_known(entry, "pci_id", npu->pci_id);
        entry = put_known(entry, "driver", npu->state == NPU_NO_DRIVER ? NULL : npu->driver);
        entry = put_known(entry, "driver_version", npu->driver_version);
        entry = put_known(entry, "firmware", npu->firmware);
        all = json_push(all, put_known(entry, "device_file", npu->device_file));
    }
    return all;
}

// Speaks of the NPU that is nearest to working.
static json_t *why_no_npu(const Npu *first, const json_t *runtimes) {
    const Npu *best = first;
    for (const Npu *npu = first; npu; npu = npu->next)
        if (npu->state > best->state) best = npu;
    if (!best) return json_line("no NPU was found");
    switch (best->state) {
    case NPU_NO_DRIVER:
        return json_line("it has no driver: install or load %s, and its firmware", best->driver);
    case NPU_STOPPED:
        return json_line("it is disabled or its driver has failed: see Device Manager");
    case NPU_NO_DEVICE_FILE:
        return json_line("%s is missing: in a container, pass the device in", best->device_file);
    case NPU_NO_PERMISSION:
        return json_line("you have no permission to use %s: join its group", best->device_file);
    case NPU_USABLE: break;
    }
    if (best->maker == NPU_MAKER_OTHER) return json_line("Belay has no provider for it");
    bool has_provider = false;
    for (size_t i = 0; i < PROVIDER_COUNT; i++)
        has_provider |= providers[i].maker == best->maker &&
                        json_member(json_member(runtimes, "providers"), providers[i].name);
    bool can_run = json_member(runtimes, "onnxruntime") &&
                   (has_provider || json_member(runtimes, "windows_ml"));
    if (can_run || (best->maker == NPU_MAKER_AMD && json_member(runtimes, "flm")))
        return json_string("");
    return json_line("ONNX Runtime or its provider for this NPU is missing: run `belay setup`");
}

static json_t *describe_providers(Arena *arena, const char *home, const char **amd, Error *error) {
    json_t *found = json_object();
    for (size_t i = 0; i < PROVIDER_COUNT; i++) {
        const char *path;
        if (!search_provider(arena, home, &providers[i], &path, error)) {
            json_decref(found);
            return NULL;
        }
        found = put_known(found, providers[i].name, path);
        if (path && providers[i].maker == NPU_MAKER_AMD) *amd = path;
    }
    return found;
}

static json_t *describe_runtimes(Arena *arena, const char *home, Error *error) {
    const char *amd = NULL, *runtime, *missing = NULL, *catalog, *flm;
    json_t *found =
        json_put(json_object(), "providers", describe_providers(arena, home, &amd, error));
    // Of its errors, this one alone is a finding.
    bool ok = search_runtime(arena, home, amd, &runtime, error) ||
              (error->code == ERROR_UNSUPPORTED &&
               environment_get(arena, "BELAY_ORT_LIBRARY", &missing, error));
    if (!ok || !search_catalog(arena, home, &catalog, error) || !flm_find(arena, &flm, error)) {
        json_decref(found);
        return NULL;
    }
    found = put_known(found, "onnxruntime", runtime);
    found = put_known(found, "onnxruntime_missing", missing);
    found = put_known(put_known(found, "windows_ml", catalog), "flm", flm);
    if (!found) error_out_of_memory(error);
    return found;
}

static json_t *describe(Arena *arena, const char *home, Error *error) {
    Machine machine;
    Npu *npus;
    if (!machine_describe(arena, "", &machine, error) || !npu_find_all(arena, "", &npus, error))
        return NULL;
    json_t *runtimes = describe_runtimes(arena, home, error);
    if (!runtimes) return NULL;
    Error problem;
    Isa isa;
    const char *kernels = isa_choose(&isa, &problem) ? isa_name(isa) : NULL;
    json_t *cpu =
        json_pack("{so so sI so}", "name", json_line("%s", machine.cpu), "architecture",
                  json_line("%s", machine.architecture), "cores", (json_int_t)cpu_cores("").count,
                  "instruction_sets", words_of(machine.instruction_sets));
    json_t *found =
        json_pack("{sb so so s{sI sI} so so so}", "sound", kernels != NULL, "os",
                  json_line("%s", machine.system), "cpu", put_known(cpu, "kernels", kernels),
                  "memory", "total", (json_int_t)machine.memory, "available",
                  (json_int_t)machine.available_memory, "npus", describe_npus(npus), "why_no_npu",
                  why_no_npu(npus, runtimes), "runtimes", runtimes);
    found = put_known(found, "error", kernels ? NULL : problem.message);
    if (!found) error_out_of_memory(error);
    return found;
}

json_t *examine_machine(const char *home, Error *error) {
    Arena arena = {0};
    json_t *found = describe(&arena, home, error);
    arena_free(&arena);
    return found;
}
