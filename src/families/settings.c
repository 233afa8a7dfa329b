// Reads a family's settings table from GGUF metadata or config.json.
#include <stdarg.h>
#include <stdio.h>

#include "families/loader.h"

bool loader_fail(const Loader *loader, ErrorCode code, const char *format, ...) {
    char cause[sizeof loader->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const Checkpoint *checkpoint = loader->checkpoint;
    return FAIL(loader->error, code, "%s%s: %s; %s", checkpoint->path,
                checkpoint->is_gguf ? "" : "/config.json", cause,
                code == ERROR_DAMAGED ? "download or convert it again" : "use another model");
}

// Both readers give NAN for a value that is no number, and return false if there is none at all.
static bool read_gguf(const Gguf *gguf, const char *key, double *out) {
    const GgufValue *value = gguf_find(gguf, key);
    if (!value) return false;
    *out = gguf_is_numeric(value) && value->count ? gguf_number_at(value, 0) : NAN;
    for (size_t i = 1; !isnan(*out) && i < value->count; i++) // one for each layer, all alike
        if (gguf_number_at(value, i) != *out) *out = NAN;
    return true;
}

static bool read_config(const json_t *object, const char *key, double *out) {
    const json_t *value = json_member(object, key);
    if (!value) return false;
    *out = json_is_number(value)    ? json_number_value(value)
           : json_is_boolean(value) ? (double)json_is_true(value)
                                    : NAN;
    return true;
}

bool loader_number(const Loader *loader, const SettingRow *row, const json_t *section,
                   double *out) {
    const Checkpoint *checkpoint = loader->checkpoint;
    const char *key = checkpoint->is_gguf ? row->gguf_key : row->config_key;
    *out = row->fallback;
    if (!key) return true;
    char full_key[128];
    if (checkpoint->is_gguf) {
        snprintf(full_key, sizeof full_key, "%s.%s", loader->network->family->gguf_name, key);
        key = full_key;
    }
    bool found = checkpoint->is_gguf
                     ? read_gguf(&checkpoint->gguf, key, out)
                     : read_config(section, key, out) || read_config(checkpoint->config, key, out);
    if (!found)
        return row->fallback != REQUIRED ||
               loader_fail(loader, ERROR_DAMAGED, "%s is missing", key);
    bool whole = row->kind != SETTING_REAL;
    return (*out >= row->least && *out <= row->most && (!whole || *out == floor(*out))) ||
           loader_fail(loader, ERROR_DAMAGED, "%s is %.10g, not a%s number from %.10g to %.10g",
                       key, *out, whole ? " whole" : "", row->least, row->most);
}

static bool read_table(Loader *loader, const SettingRow *row) {
    for (; row && row->kind != SETTING_END; row++) {
        bool in_this_format = loader->checkpoint->is_gguf ? row->gguf_key : row->config_key;
        if (!in_this_format && (row->gguf_key || row->config_key)) continue;
        double value;
        if (!loader_number(loader, row, NULL, &value)) return false;
        void *field = (char *)&loader->network->settings + row->offset;
        if (row->kind == SETTING_COUNT) *(size_t *)field = (size_t)value;
        if (row->kind == SETTING_REAL) *(double *)field = value;
        if (row->kind == SETTING_FLAG) *(bool *)field = value != 0;
    }
    return true;
}

// What would load, and then silently compute something else.
static bool refuse_unsupported(const Loader *loader) {
    const json_t *config = loader->checkpoint->config;
    const char *activation = json_string_value(json_member(config, "hidden_act"));
    if (activation && strcmp(activation, "silu") != 0 && strcmp(activation, "swish") != 0)
        return loader_fail(loader, ERROR_UNSUPPORTED, "the activation \"%s\" is not supported",
                           activation);
    const json_t *quantization = json_member(config, "quantization_config");
    const char *method = json_string_value(json_member(quantization, "quant_method"));
    return !quantization ||
           loader_fail(loader, ERROR_UNSUPPORTED, "weights quantized by %s are not supported",
                       method ? method : "quantization_config");
}

static bool plan_layers(Loader *loader) {
    Network *network = loader->network;
    const Settings *s = &network->settings;
    network->layers = ARENA_NEW(&network->arena, Layer, s->layers);
    if (!network->layers) return FAIL_MEMORY(loader->error);
    const json_t *types = json_member(loader->checkpoint->config, "layer_types");
    bool exact = loader->options->quantize == QUANTIZE_NONE;
    for (size_t i = 0; i < s->layers; i++) {
        bool windowed = types ? slice_is(json_slice(json_array_get(types, i)), "sliding_attention")
                              : i >= s->first_windowed_layer;
        network->layers[i].attention = (Attention){
            .heads = s->heads,
            .window = s->has_window && windowed ? s->window : 0,
            .scale = (float)(1 / sqrt((double)s->head_size)),
            .cache = {s->kv_heads, s->head_size, exact ? TYPE_F32 : TYPE_F16},
        };
    }
    return true;
}

bool load_settings(Loader *loader) {
    for (size_t i = 0; i < FAMILY_TABLES; i++)
        if (!read_table(loader, loader->network->family->settings[i])) return false;
    Settings *s = &loader->network->settings;
    if (!s->kv_heads) s->kv_heads = s->heads;
    if (!s->head_size) s->head_size = s->width / s->heads;
    if (!s->head_size || s->heads % s->kv_heads)
        return loader_fail(loader, ERROR_DAMAGED,
                           "wrong about a size: %zu heads do not fit %zu key heads and width %zu",
                           s->heads, s->kv_heads, s->width);
    return refuse_unsupported(loader) && plan_layers(loader);
}
