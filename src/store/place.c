#include "store/place.h"

#include "base/ascii.h"
#include "base/utf8.h"
#include "os/file.h"
#include "os/path.h"
#include "protocol/location.h"
#include "store/name.h"
#include "store/onnx_folder.h"

#define URL_FORM "write it as http://HOST:PORT/v1#MODEL"

bool place_is_vendor(const char *text) {
    return location_is_flm(text) || location_is_url(text);
}

// A tag becomes an argument of flm, and no name starts with a dash.
static bool check_tag(const char *tag, Error *error) {
    Name name;
    return (name_parse(&name, tag, error) && !name_repository(&name).data) ||
           FAIL(error, ERROR_INVALID,
                "\"%.*s\" is not a FastFlowLM tag; write one that `flm list` shows, as in "
                "flm:qwen3:0.6b",
                SLICE_ARGS(slice_of(tag)));
}

static bool is_port(Slice text) {
    unsigned port = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!ascii_is_digit(text.data[i]) || port > UINT16_MAX) return false;
        port = port * 10 + (unsigned)(text.data[i] - '0');
    }
    return port >= 1 && port <= UINT16_MAX;
}

static bool is_host_and_port(Slice text) {
    bool is_ipv6 = text.size && text.data[0] == '[';
    size_t size = is_ipv6;
    while (size < text.size && (ascii_is_alphanumeric(text.data[size]) ||
                                strchr(is_ipv6 ? ":." : ".-_", text.data[size])))
        size++;
    if (size == is_ipv6 || (is_ipv6 && text.data[size++] != ']')) return false;
    return size == text.size || (text.data[size] == ':' && is_port(slice_from(text, size + 1)));
}

static bool check_url(const char *url, Error *error) {
    const char *host = strstr(url, "//") + strlen("//");
    size_t address_size = strcspn(host, "#");
    Slice authority = {host, strcspn(host, "/#")};
    if (memchr(host, '@', address_size) || memchr(host, '?', address_size))
        return FAIL(error, ERROR_INVALID,
                    "a server's URL is stored and shown, so it must hold no credentials and no "
                    "query; " URL_FORM);
    bool ok = is_host_and_port(authority) && utf8_is_valid(slice_of(url));
    for (size_t i = 0; ok && host[i]; i++) {
        unsigned char c = (unsigned char)host[i];
        ok = i < address_size ? c > ' ' && c < 0x7F && c != '\\' : c >= ' ' && c != 0x7F;
    }
    if (!ok || strcmp(host + address_size, "#") == 0)
        return FAIL(error, ERROR_INVALID, "that is not a server's URL; " URL_FORM);
    if (ascii_same(authority, "huggingface.co") || ascii_same(authority, "hf.co"))
        return FAIL(error, ERROR_INVALID, "name a model on Hugging Face as hf.co/OWNER/MODEL");
    return true;
}

bool place_check_vendor(const char *text, Error *error) {
    return location_is_flm(text) ? check_tag(text + strlen(FLM_PREFIX), error)
                                 : check_url(text, error);
}

static bool holds_weights(const FolderEntries *entries) {
    for (size_t i = 0; i < entries->count; i++)
        if (ascii_ends_with(slice_of(entries->names[i]), ".gguf") ||
            ascii_ends_with(slice_of(entries->names[i]), ".safetensors"))
            return true;
    return false;
}

// Foundry Local keeps a model in a subfolder such as v2, and Hugging Face in snapshots/COMMIT.
static const char *descend(Arena *arena, const char *folder, Error *error) {
    FolderEntries entries, models;
    if (!folder_list(arena, folder, &entries, error) || holds_weights(&entries)) return folder;
    if (!onnx_folders_below(arena, folder, &models, error)) return NULL;
    if (models.count <= 1) return models.count ? models.names[0] : folder;
    error_set(error, ERROR_INVALID, "%s holds %zu models; name the folder of one, such as %s",
              folder, models.count, models.names[0]);
    return NULL;
}

static const char *locate_files(const char *path, Model *model, Error *error) {
    FileInfo info;
    const char *anchored = path_anchor(&model->arena, path, error);
    if (anchored && ascii_same(slice_of(path_name(anchored)), GENAI_CONFIG)) {
        anchored = path_format(&model->arena, error, "%.*s.", (int)(path_name(anchored) - anchored),
                               anchored);
        if (anchored) anchored = path_real(&model->arena, anchored, error);
    }
    if (!anchored || !file_info(anchored, &info, error)) return NULL;
    model->name = path_name(anchored);
    model->modified_ns = info.modified_ns;
    return info.is_folder ? descend(&model->arena, anchored, error) : anchored;
}

static const char *locate_vendor(const char *text, Model *model, Error *error) {
    if (!place_check_vendor(text, error)) return NULL;
    model->name = path_format(&model->arena, error, "%s", text);
    return model->name;
}

bool place_model(const char *text, Model *model, Error *error) {
    *model = (Model){.variant_count = 1};
    const char *location = place_is_vendor(text) ? locate_vendor(text, model, error)
                                                 : locate_files(text, model, error);
    model->variants = ARENA_NEW(&model->arena, Variant, 1);
    if (location && model->variants) {
        model->variants->path = location;
        return true;
    }
    model_free(model);
    return location && FAIL_MEMORY(error);
}
