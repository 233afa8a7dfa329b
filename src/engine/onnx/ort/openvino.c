// Intel's provider, on its NPU, GPU or CPU.
#include <stdio.h>

#include "base/ascii.h"
#include "engine/onnx/ort/attach.h"
#include "format/json.h"
#include "os/file.h"
#include "os/path.h"

static const char *name_of(const Ort *ort, const OrtEpDevice *device) {
    const OrtKeyValuePairs *facts = ort->api.EpDevice_EpMetadata(device);
    const char *name = facts ? ort->api.GetKeyValue(facts, "ov_device") : NULL;
    return name ? name : "";
}

// "GPU" stands for "GPU.0" and "GPU.1" too. `wanted` is a Slice.
static bool is_named(const Ort *ort, const OrtEpDevice *device, const void *wanted) {
    const char *name = name_of(ort, device);
    Slice asked = *(const Slice *)wanted;
    if (!asked.size || asked.size > strlen(name)) return false;
    for (size_t i = 0; i < asked.size; i++)
        if (ascii_lower(asked.data[i]) != ascii_lower(name[i])) return false;
    return !name[asked.size] || name[asked.size] == '.';
}

// Such as "NPU", or from "AUTO:NPU,CPU", "NPU,CPU". Belay picks one, so that the audit knows which.
static const char *asked_devices(const Wishes *wishes) {
    const char *list = option_get(wishes->options, "device_type");
    if (!*list) list = wishes->device ? wishes->device : "CPU";
    if (strchr(list, ':')) list = strchr(list, ':') + 1;
    return ascii_same(slice_of(list), "AUTO") ? "GPU,CPU" : list;
}

static Devices kind_of(const char *name) {
    return ascii_starts_with(slice_of(name), "NPU")   ? ON_NPU
           : ascii_starts_with(slice_of(name), "GPU") ? ON_GPU
                                                      : ON_CPU;
}

// Intel's own build of the runtime lists no devices: it is told one, and fails if that is absent.
static bool name_device(Attachment *attachment, Error *error) {
    attachment->devices = kind_of(asked_devices(attachment->wishes));
    return option_set(attachment->wishes->options, "device_type", devices_name(attachment->devices),
                      error);
}

static bool choose_device(Attachment *attachment, const OrtEpDevice **device, Error *error) {
    const char *list = asked_devices(attachment->wishes);
    if (!plugin_register(attachment, error)) return false;
    for (const char *rest = list; *rest && !*device; rest += *rest == ',') {
        Slice name = ascii_trim((Slice){rest, strcspn(rest, ",")});
        if (!plugin_find_device(attachment, is_named, &name, device, error)) return false;
        rest += strcspn(rest, ",");
    }
    if (!*device && kind_of(list) == ON_CPU)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the OpenVINO provider runs only on Intel's processors; use a model for the "
                    "CPU provider, or a GGUF file");
    if (!*device) return plugin_lacks_device(attachment, list, error);
    attachment->devices = kind_of(name_of(attachment->ort, *device));
    json_object_del(attachment->wishes->options, "device_type");
    return true;
}

// Properties nest, and some of them name files: a cache, a dump, or the GPU's custom kernels.
// Returns whether one asked for a cache.
static bool drop_paths(json_t *properties) {
    bool wants_cache = false;
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(properties, next, key, value) {
        Slice name = slice_of(key);
        wants_cache |= drop_paths(value) || ascii_ends_with(name, "CACHE_DIR");
        const char *text = json_string_value(value);
        if (!option_name_is_harmless(key) || ascii_ends_with(name, "_DIR") ||
            ascii_ends_with(name, "_PATH") || ascii_ends_with(name, "_FILE") ||
            (text && strpbrk(text, "/\\{")))
            json_object_del(properties, key);
    }
    return wants_cache;
}

static bool add_own_properties(const Attachment *attachment, json_t *own, bool wants_cache,
                               Error *error) {
    const LoadOptions *load = attachment->load;
    char threads[16];
    snprintf(threads, sizeof threads, "%u", attachment->threads);
    if (attachment->devices == ON_CPU && !option_set(own, "INFERENCE_NUM_THREADS", threads, error))
        return false;
    if (attachment->devices == ON_NPU && load->power != POWER_DEFAULT &&
        !option_set(own, "NPU_TURBO", load->power == POWER_TURBO ? "YES" : "NO", error))
        return false;
    if (!wants_cache || !load->home) return true;
    // OpenVINO puts its own version into each entry's name.
    const char *cache = path_format(attachment->arena, error, "%s/compiled/v1", load->home);
    return cache && option_set(own, "CACHE_DIR", cache, error);
}

// load_config is JSON text: an object of properties for each kind of device.
static bool set_properties(Attachment *attachment, const char *kind, Error *error) {
    Wishes *wishes = attachment->wishes;
    Slice given = ascii_trim(slice_of(option_get(wishes->options, "load_config")));
    json_t *all = given.size ? json_parse(given, error) : json_object();
    if (given.size && !json_is_object(all)) {
        json_decref(all);
        return FAIL(error, ERROR_DAMAGED,
                    "OpenVINO's load_config must be a JSON object written as text; correct it in "
                    "genai_config.json");
    }
    bool wants_cache = drop_paths(all) || wishes->wants_cache;
    if (!json_is_object(json_member(all, kind))) all = json_put(all, kind, json_object());
    if (!all) return FAIL_MEMORY(error);
    Buffer text = {0};
    bool ok = add_own_properties(attachment, json_member(all, kind), wants_cache, error);
    json_append(&text, all);
    ok = ok && (!text.failed || FAIL_MEMORY(error)) &&
         option_set(wishes->options, "load_config", text.data, error);
    buffer_free(&text);
    json_decref(all);
    return ok;
}

bool attach_openvino(Attachment *attachment, Error *error) {
    const OrtEpDevice *device = NULL;
    bool is_built_in = strcmp(path_name(attachment->plugin->path),
                              attachment->wishes->provider->built_in_part) == 0;
    if (is_built_in ? !name_device(attachment, error) : !choose_device(attachment, &device, error))
        return false;
    PowerMode power = attachment->load->power;
    if (attachment->devices == ON_NPU && power == POWER_SAVER) attachment->workload = "Efficient";
    json_t *options = attachment->wishes->options;
    // As Intel spells it, whatever the folder wrote.
    Slice stateful = slice_of(option_get(options, "enable_causallm"));
    bool is_stateful = ascii_same(stateful, "true") || slice_is(stateful, "1");
    if (stateful.size &&
        !option_set(options, "enable_causallm", is_stateful ? "True" : "False", error))
        return false;
    return set_properties(attachment, devices_name(attachment->devices), error) &&
           plugin_append(attachment, device, error);
}
