// The computer: what it has, and why no NPU is in use.
#include "os/machine.h"
#include "cli/validate/findings.h"
#include "os/cpu.h"
#include "os/isa.h"
#include "os/npu.h"

#define ONLY_CPU "this version of Belay has only the cpu engine"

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
static json_t *why_no_npu(const Npu *first) {
    const Npu *best = first;
    for (const Npu *npu = first; npu; npu = npu->next)
        if (npu->state > best->state) best = npu;
    if (!best) return json_line("no NPU was found; also, " ONLY_CPU);
    switch (best->state) {
    case NPU_NO_DRIVER:
        return json_line("it has no driver: install or load %s, and its firmware; also, " ONLY_CPU,
                         best->driver);
    case NPU_STOPPED:
        return json_line("it is disabled or its driver has failed: see Device Manager");
    case NPU_NO_DEVICE_FILE:
        return json_line("%s is missing: in a container, pass the device in; also, " ONLY_CPU,
                         best->device_file);
    case NPU_NO_PERMISSION:
        return json_line("you have no permission to use %s: join its group; also, " ONLY_CPU,
                         best->device_file);
    case NPU_USABLE: break;
    }
    return json_line(ONLY_CPU);
}

static json_t *describe_runtimes(const Runtimes *runtimes) {
    json_t *found = put_known(json_object(), "onnxruntime", runtimes->onnx_runtime);
    found = put_known(found, "onnxruntime_missing", runtimes->missing_onnx_runtime);
    return put_known(found, "flm", runtimes->flm);
}

static json_t *describe(Arena *arena, Error *error) {
    Machine machine;
    Runtimes runtimes;
    Npu *npus;
    if (!machine_describe(arena, "", &machine, error) || !npu_find_all(arena, "", &npus, error) ||
        !machine_find_runtimes(arena, "", &runtimes, error))
        return NULL;
    Error problem;
    Isa isa;
    const char *kernels = isa_choose(&isa, &problem) ? isa_name(isa) : NULL;
    json_t *cpu =
        json_pack("{so so sI so}", "name", json_line("%s", machine.cpu), "architecture",
                  json_line("%s", machine.architecture), "cores", (json_int_t)cpu_core_count(),
                  "instruction_sets", words_of(machine.instruction_sets));
    json_t *found =
        json_pack("{sb so so s{sI sI} so so so}", "sound", kernels != NULL, "os",
                  json_line("%s", machine.system), "cpu", put_known(cpu, "kernels", kernels),
                  "memory", "total", (json_int_t)machine.memory, "available",
                  (json_int_t)machine.available_memory, "npus", describe_npus(npus), "why_no_npu",
                  why_no_npu(npus), "runtimes", describe_runtimes(&runtimes));
    found = put_known(found, "error", kernels ? NULL : problem.message);
    if (!found) error_out_of_memory(error);
    return found;
}

json_t *examine_machine(Error *error) {
    Arena arena = {0};
    json_t *found = describe(&arena, error);
    arena_free(&arena);
    return found;
}
