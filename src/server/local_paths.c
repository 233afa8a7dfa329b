#include "server/local_paths.h"

#include "base/ascii.h"
#include "format/json.h"
#include "os/environment.h"
#include "os/path.h"

static bool is_separator(char c) {
    return c == '/' || c == '\\';
}

// The size of the folder's name and the separator after it, if the text starts with those.
static size_t match(const char *text, const char *folder) {
    size_t size = 0;
    for (; folder[size]; size++)
        if (text[size] != folder[size] && !(is_separator(text[size]) && is_separator(folder[size])))
            return 0;
    if (is_separator(folder[size - 1])) return size;
    return is_separator(text[size]) ? size + 1 : 0;
}

static void remove_folder(char *message, const char *folder) {
    if (!folder || !path_is_absolute(folder) || strlen(folder) <= strlen("C:/")) return;
    for (char *at = message; *at; at++) {
        size_t size = at > message && ascii_is_alphanumeric(at[-1]) ? 0 : match(at, folder);
        if (size) memmove(at, at + size, strlen(at + size) + 1);
        if (!*at) break;
    }
}

void local_paths_hide(Error *error, const char *home, const Model *model) {
    Arena arena = {0};
    Error ignored;
    for (size_t i = 0; model && i < model->variant_count; i++)
        remove_folder(error->message, path_parent(&arena, model->variants[i].path, &ignored));
    remove_folder(error->message, home);
    if (home) remove_folder(error->message, environment_user_folder(&arena, &ignored));
    arena_free(&arena);
}

void local_paths_hide_in(json_t *objects, const char *key, const char *home, const Model *model) {
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *text = json_member(json_array_get(objects, i), key);
        if (!json_is_string(text)) continue;
        Error error;
        error_set(&error, ERROR_NONE, "%s", json_string_value(text));
        local_paths_hide(&error, home, model);
        json_string_set(text, error.message);
    }
}
