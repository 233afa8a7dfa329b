#include "store/name.h"

#include "base/ascii.h"

// With this before it, no key is one of Windows' device names.
#define KEY_PREFIX "model-"

static bool skip_prefix(Slice *text, const char *prefix) {
    if (!ascii_starts_with(*text, prefix)) return false;
    *text = slice_from(*text, strlen(prefix));
    return true;
}

static bool skip_hub_address(Slice *text) {
    Slice rest = *text;
    skip_prefix(&rest, "https://");
    if (!skip_prefix(&rest, "hf.co/") && !skip_prefix(&rest, "huggingface.co/")) return false;
    *text = rest;
    return true;
}

// Skips an owner, a model or a tag, if the text starts with a valid one.
static bool skip_part(Slice *text) {
    size_t size = 0;
    for (; size < text->size; size++) {
        char c = text->data[size];
        if (!ascii_is_alphanumeric(c) && c != '_' && !(size && (c == '-' || c == '.'))) break;
    }
    if (!size || text->data[size - 1] == '.') return false;
    *text = slice_from(*text, size);
    return true;
}

static bool is_valid(Slice text, bool needs_owner) {
    Slice again = text;
    if (text.size > LONGEST_NAME || skip_hub_address(&again) || !skip_part(&text)) return false;
    if (skip_prefix(&text, "/") ? !skip_part(&text) : needs_owner) return false;
    return (!skip_prefix(&text, ":") || skip_part(&text)) && !text.size;
}

// Turns a name's separators into a key's, or back.
static char swap(char c, const char *from, const char *to) {
    const char *found = c ? strchr(from, c) : NULL;
    return found ? to[found - from] : c;
}

bool name_parse(Name *name, const char *text, Error *error) {
    Slice rest = slice_of(text);
    *name = (Name){.has_hub_address = skip_hub_address(&rest), .key = KEY_PREFIX};
    if (!is_valid(rest, name->has_hub_address))
        return FAIL(error, ERROR_INVALID,
                    "\"%.*s\" is not a model name; use [owner/]model[:tag], in up to %d letters, "
                    "digits, dots, dashes and underscores",
                    SLICE_ARGS(slice_of(text)), LONGEST_NAME);
    if (ascii_ends_with(rest, ":latest")) rest.size -= strlen(":latest");
    for (size_t i = 0; i < rest.size; i++) {
        name->text[i] = rest.data[i];
        name->key[strlen(KEY_PREFIX) + i] = swap(ascii_lower(rest.data[i]), "/:", "+@");
    }
    return true;
}

bool name_from_key(Name *name, Slice key) {
    Slice rest = key;
    char text[LONGEST_NAME + 1] = "";
    if (!skip_prefix(&rest, KEY_PREFIX) || rest.size > LONGEST_NAME) return false;
    for (size_t i = 0; i < rest.size; i++) text[i] = swap(rest.data[i], "+@", "/:");
    Error ignored;
    return name_parse(name, text, &ignored) && slice_is(key, name->key);
}

Slice name_repository(const Name *name) {
    return strchr(name->text, '/') ? (Slice){name->text, strcspn(name->text, ":")} : (Slice){0};
}

const char *name_tag(const Name *name) {
    const char *colon = strchr(name->text, ':');
    return colon ? colon + 1 : NULL;
}
