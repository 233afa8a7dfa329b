#include "engine/onnx/ort/attach.h"

#include "os/path.h"

bool plugin_register(Attachment *attachment, Error *error) {
    const Ort *ort = attachment->ort;
    const Provider *provider = attachment->wishes->provider;
    Plugin *plugin = attachment->plugin;
    if (plugin->library) return true;
    const NativeChar *path = path_native(attachment->arena, plugin->path, error);
    if (!path) return false;
    if (!ORT_CALL(ort, error, RegisterExecutionProviderLibrary, ort->env, provider->runtime_name,
                  path))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the %s provider cannot be loaded from %s (%.500s); %s", provider->name,
                    plugin->path, error->message, provider->remedy);
    // On Windows this lets it find its neighbours. Any sooner, and it would start without its host.
    plugin->library = library_open(plugin->path, error);
    return plugin->library;
}

bool device_is_hardware(const Ort *ort, const OrtEpDevice *device, const void *wanted) {
    return ort->api.HardwareDevice_Type(ort->api.EpDevice_Device(device)) == *(const int *)wanted;
}

bool plugin_find_device(const Attachment *attachment, DeviceTest *test, const void *wanted,
                        const OrtEpDevice **device, Error *error) {
    const Ort *ort = attachment->ort;
    const OrtEpDevice *const *devices;
    size_t count;
    *device = NULL;
    if (!ORT_CALL(ort, error, GetEpDevices, ort->env, &devices, &count)) return false;
    const char *name = attachment->wishes->provider->runtime_name;
    for (size_t i = 0; i < count && !*device; i++)
        if (strcmp(ort->api.EpDevice_EpName(devices[i]), name) == 0 &&
            test(ort, devices[i], wanted))
            *device = devices[i];
    return true;
}

bool plugin_lacks_device(const Attachment *attachment, const char *kind, Error *error) {
    return FAIL(error, ERROR_UNSUPPORTED,
                "the %s provider sees no %.*s on this machine; install or update the maker's "
                "driver, which `belay validate` checks, or use a model for this machine",
                attachment->wishes->provider->name, SLICE_ARGS(slice_of(kind)));
}

bool add_entries(const Ort *ort, OrtSessionOptions *options, const json_t *entries, Error *error) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)entries, key, value) {
        if (!ORT_CALL(ort, error, AddSessionConfigEntry, options, key, json_string_value(value)))
            return false;
    }
    return true;
}

// A verdict on a model lapses when this changes, so the driver's version belongs to it.
static bool note_version(Attachment *attachment, const OrtEpDevice *device, Error *error) {
    const OrtFunctions *api = &attachment->ort->api;
    const OrtKeyValuePairs *facts = api->EpDevice_EpMetadata(device);
    const char *version = facts ? api->GetKeyValue(facts, "version") : NULL;
    const char *driver = facts ? api->GetKeyValue(facts, "os_driver_version") : NULL;
    if (!version) return true;
    attachment->plugin->version = path_format(attachment->arena, error, "%s%s%s", version,
                                              driver ? " on driver " : "", driver ? driver : "");
    return attachment->plugin->version;
}

bool plugin_append(Attachment *attachment, const OrtEpDevice *device, Error *error) {
    const Ort *ort = attachment->ort;
    const Wishes *wishes = attachment->wishes;
    size_t most = json_object_size(wishes->options) + 1, count = 0;
    const char **keys = ARENA_NEW(attachment->arena, const char *, most);
    const char **values = ARENA_NEW(attachment->arena, const char *, most);
    if (!keys || !values) return FAIL_MEMORY(error);
    const char *key;
    json_t *value;
    json_object_foreach(wishes->options, key, value) {
        // The runtime refuses an empty value, which folders use to mean the default.
        if (!json_string_length(value)) continue;
        keys[count] = key;
        values[count++] = json_string_value(value);
    }
    if (!add_entries(ort, attachment->options, wishes->entries, error)) return false;
    if (!device)
        return ORT_CALL(ort, error, SessionOptionsAppendExecutionProvider, attachment->options,
                        wishes->provider->name, keys, values, count);
    return note_version(attachment, device, error) &&
           ORT_CALL(ort, error, SessionOptionsAppendExecutionProvider_V2, attachment->options,
                    ort->env, &device, 1, keys, values, count);
}
