#include "store/gguf_name.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "os/file.h"

#define FIRST_PART "-00001-of-"

// Best first, for a laptop.
static const char *const quantizations[] = {
    "Q4_K_M", "Q4_K_S", "Q4_K",   "Q5_K_M", "Q5_K_S",    "Q5_K", "Q4_0",
    "Q4_1",   "IQ4_XS", "IQ4_NL", "MXFP4",  "MXFP4_MOE", "Q5_0", "Q5_1",
    "Q6_K",   "Q8_0",   "BF16",   "F16",    "FP16",      "F32",  "FP32",
};

static bool starts_word(const char *path, size_t at) {
    return !at || !ascii_is_alphanumeric(path[at - 1]);
}

bool gguf_name_has_word(const char *path, const char *word) {
    for (size_t at = 0; path[at]; at++)
        if (starts_word(path, at) && ascii_starts_with(slice_of(path + at), word) &&
            strchr("-./", path[at + strlen(word)]))
            return true;
    return false;
}

static bool names_other_weights(const char *path) {
    static const char *const types[] = {"IQ1", "IQ2",  "IQ3",    "TQ1",    "TQ2",
                                        "Q1_", "Q2_0", "Q4_0_4", "Q4_0_8", "NVFP4"};
    for (size_t at = 0; path[at]; at++)
        for (size_t i = 0; starts_word(path, at) && i < COUNT_OF(types); i++)
            if (ascii_starts_with(slice_of(path + at), types[i])) return true;
    return false;
}

unsigned long gguf_name_parts(const char *path, size_t *stem) {
    size_t size = strlen(path), suffix_size = strlen(FIRST_PART "00003.gguf");
    *stem = size > suffix_size ? size - suffix_size : 0;
    const char *suffix = path + *stem;
    bool is_part = *stem && suffix[0] == '-' && strspn(suffix + 1, "0123456789") == 5 &&
                   slice_starts_with(slice_of(suffix + 6), slice_of("-of-"));
    return is_part ? strtoul(suffix + strlen(FIRST_PART), NULL, 10) : 0;
}

bool gguf_name_starts_model(const char *path) {
    size_t stem;
    if (!ascii_ends_with(slice_of(path), ".gguf")) return false;
    if (gguf_name_parts(path, &stem) && !ascii_starts_with(slice_of(path + stem), FIRST_PART))
        return false;
    for (const char *at = path; *at; at++)
        if (ascii_starts_with(slice_of(at), "mmproj")) return false;
    return !ascii_starts_with(slice_of(path_name(path)), "imatrix") &&
           !ascii_ends_with(slice_of(path), "-imatrix.gguf");
}

const char *gguf_quantization(size_t rank) {
    return rank < COUNT_OF(quantizations) ? quantizations[rank] : NULL;
}

int gguf_name_rank(const char *path) {
    for (size_t i = 0; i < COUNT_OF(quantizations); i++)
        if (gguf_name_has_word(path, quantizations[i])) return (int)i;
    return names_other_weights(path) ? GGUF_CANNOT_RUN : GGUF_OTHER_WEIGHTS;
}

Slice gguf_name_tag(const char *name) {
    size_t end;
    if (!gguf_name_parts(name, &end)) end = strlen(name) - strlen(".gguf");
    size_t start = end;
    while (start && !strchr("-.", name[start - 1])) start--;
    return (Slice){name + start, end - start};
}
