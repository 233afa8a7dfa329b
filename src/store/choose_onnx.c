#include "store/choose_onnx.h"

#include "base/ascii.h"
#include "os/file.h"
#include "protocol/location.h"
#include "store/gguf_name.h"

enum { MOST_FILES = 4096, MOST_FOLDERS = 64 };

typedef struct {
    Slice paths[MOST_FOLDERS]; // each is empty, or ends with a slash
    size_t count;
} Folders;

static Folders find_folders(const HubFiles *listing) {
    Folders folders = {0};
    for (size_t i = 0; i < listing->count && folders.count < MOST_FOLDERS; i++) {
        Slice path = slice_of(listing->items[i].path);
        if (slice_is(path, GENAI_CONFIG) || slice_ends_with(path, slice_of("/" GENAI_CONFIG)))
            folders.paths[folders.count++] = (Slice){path.data, path.size - strlen(GENAI_CONFIG)};
    }
    return folders;
}

bool choose_has_onnx(const HubFiles *listing, bool anywhere) {
    Folders folders = find_folders(listing);
    for (size_t i = 0; i < folders.count; i++)
        if (anywhere || !folders.paths[i].size) return true;
    return false;
}

// The shortest is the plainest build.
static const Slice *pick_folder(const Folders *folders, const char *word) {
    if (!word && folders->count == 1) return folders->paths;
    const Slice *best = NULL;
    for (const Slice *path = folders->paths; path < folders->paths + folders->count; path++) {
        bool suits = path->size ? gguf_name_has_word(path->data, word ? word : "cpu") : !word;
        if (suits && (!best || path->size < best->size)) best = path;
    }
    return best;
}

static bool fail_to_pick(const Folders *folders, Error *error) {
    error_set(error, ERROR_NOT_FOUND, "give as the tag a word from one of its ONNX folders");
    for (size_t i = 0; i < folders->count; i++)
        error_set(error, ERROR_NOT_FOUND, "%s%s %.*s", error->message, i ? "," : ":",
                  SLICE_ARGS(folders->paths[i].size ? folders->paths[i] : slice_of("(no tag)")));
    return false;
}

// Vendors' graphs name their side files freely, so this lists what a model never needs: programs,
// pages, and weights for other engines.
static bool is_needless(const char *path) {
    static const char *const endings[] = {
        ".dll", ".so",  ".dylib", ".exe", ".pyd", ".py",   ".sh",  ".bat", ".ps1",         ".whl",
        ".md",  ".png", ".jpg",   ".pdf", ".log", ".gguf", ".pth", ".pt",  ".safetensors",
    };
    Slice name = slice_of(path_name(path));
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ascii_ends_with(name, endings[i])) return true;
    return ascii_starts_with(name, ".git") || ascii_starts_with(name, "pytorch_model");
}

static bool belongs_to(const char *path, Slice folder, const Folders *folders) {
    for (size_t i = 0; i < folders->count; i++)
        if (folders->paths[i].size > folder.size &&
            slice_starts_with(slice_of(path), folders->paths[i]))
            return false;
    return slice_starts_with(slice_of(path), folder);
}

bool choose_onnx(const HubFiles *listing, const char *word, Choice *choice, Error *error) {
    Folders folders = find_folders(listing);
    const Slice *folder = pick_folder(&folders, word);
    if (!folder) return fail_to_pick(&folders, error);
    choice->format = CHOICE_ONNX;
    choice->folder_size = folder->size;
    bool ok = choose_take(listing, folder->data, choice, error);
    for (size_t i = 0; ok && i < listing->count; i++) {
        const char *path = listing->items[i].path;
        if (choice->files.count == MOST_FILES)
            return FAIL(error, ERROR_UNSUPPORTED, "its model has over %d files", MOST_FILES);
        if (belongs_to(path, *folder, &folders) && !is_needless(path))
            ok = choose_take(listing, path, choice, error);
    }
    return ok;
}
