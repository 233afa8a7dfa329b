#include "store/build_name.h"

#include "base/ascii.h"
#include "protocol/location.h"

#define SEPARATORS "-_"

static bool is_among(Slice word, const char *list) {
    while (*list) {
        size_t size = strcspn(list, " ");
        if (slice_equal(word, (Slice){list, size})) return true;
        list += size + (list[size] == ' ');
    }
    return false;
}

static bool is_provider(Slice word) {
    return is_among(word, "generic qnn vitis vitisai openvino cuda trtrtx webgpu directml");
}

static bool is_device(Slice word) {
    return is_among(word, "cpu gpu npu hybrid");
}

static bool is_build_word(Slice word) {
    return is_provider(word) || is_device(word) ||
           is_among(word, "gguf onnx genai rai ryzenai strix awq gptq rtn quant quantized asym "
                          "lmhead block acc level int4 uint4 int8 fp16 bf16 fp32 float16");
}

static bool has_digit(Slice word) {
    return strcspn(word.data, "0123456789") < word.size;
}

static Slice take_last_word(Slice *text) {
    size_t start = text->size;
    while (start && !strchr(SEPARATORS, text->data[start - 1])) start--;
    Slice word = slice_from(*text, start);
    text->size = start ? start - 1 : 0;
    return word;
}

static void note_target(Slice word, Target *target) {
    if (slice_is(word, "npu")) target->device = DEVICE_NPU;
    if (slice_is(word, "hybrid")) target->device = DEVICE_HYBRID;
    if (slice_is(word, "gpu")) target->device = DEVICE_GPU;
    if (slice_is(word, "qnn")) target->maker = NPU_MAKER_QUALCOMM;
    if (slice_is(word, "openvino")) target->maker = NPU_MAKER_INTEL;
    if (is_among(word, "rai ryzenai vitis vitisai")) target->maker = NPU_MAKER_AMD;
}

// Sizes and versions may stand among the words of a build. Any other word, such as "uncensored",
// makes another model of it.
static Slice strip_build(Slice text, BuildName *build) {
    Slice stem = text;
    while (text.size) {
        Slice word = take_last_word(&text);
        if (!text.size || !(is_build_word(word) || has_digit(word))) break;
        if (!is_build_word(word)) continue;
        note_target(word, &build->target);
        build->names_build = true;
        stem = text;
    }
    return stem;
}

static Slice strip_maker(Slice text) {
    Slice word = {text.data, strcspn(text.data, SEPARATORS)};
    bool is_maker =
        word.size < text.size && is_among(word, "google meta microsoft mistralai openai qwen");
    // "Qwen_Qwen3-4B" repeats its maker, but "Qwen-2.5" does not.
    if (!is_maker || ascii_is_digit(text.data[word.size + 1])) return text;
    return slice_from(text, word.size + 1);
}

static bool has_foundrys_form(const Name *name, Slice text) {
    const char *tag = name_tag(name);
    return !name_repository(name).data && !(tag && tag[strspn(tag, "0123456789")]) &&
           is_device(take_last_word(&text)) && is_provider(take_last_word(&text)) && text.size;
}

BuildName build_name_read(const Name *name) {
    char lower[LONGEST_NAME + 1] = "";
    const char *slash = strchr(name->text, '/'), *start = slash ? slash + 1 : name->text;
    for (size_t i = 0; start[i] && start[i] != ':'; i++) lower[i] = ascii_lower(start[i]);
    BuildName build = {.is_foundrys = has_foundrys_form(name, slice_of(lower)),
                       .target.device = DEVICE_CPU};
    Slice stem = strip_maker(strip_build(slice_of(lower), &build));
    for (size_t i = 0, size = 0; i < stem.size; i++)
        if (!strchr(SEPARATORS, stem.data[i])) build.stem[size++] = stem.data[i];
    return build;
}

Target build_name_target(const char *text) {
    if (location_is_flm(text)) return (Target){DEVICE_NPU, NPU_MAKER_AMD};
    Name name;
    Error ignored;
    return name_parse(&name, text, &ignored) ? build_name_read(&name).target
                                             : (Target){.device = DEVICE_CPU};
}
