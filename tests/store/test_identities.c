// The names are those in the vendors' own lists.
#include "harness.h"

#include "format/json.h"
#include "store/build_name.h"
#include "store/catalog.h"

typedef struct {
    const char *name, *identity;
} Case;

static void assert_identities(const Case *cases, size_t count) {
    Error error;
    json_t *catalog = catalog_load(&error);
    for (size_t i = 0; i < count; i++) {
        Identity found = catalog_identify(catalog, cases[i].name);
        if (strcmp(found.text, cases[i].identity) != 0)
            fail_msg("%s is \"%s\", not \"%s\"", cases[i].name, found.text, cases[i].identity);
    }
    json_decref(catalog);
}

TEST(vendors_names_lead_to_the_catalog) {
    static const Case cases[] = {
        {"phi-3-mini-4k-instruct-qnn-npu:3", "phi3:mini-4k"},
        {"Phi-3-mini-128k-instruct-generic-cpu:3", "phi3:mini"},
        {"phi-3.5-mini-instruct-qnn-npu", "phi3.5:3.8b"},
        {"Phi-4-mini-instruct-vitis-npu:2", "phi4-mini:3.8b"},
        {"qwen2.5-1.5b-instruct-qnn-npu:2", "qwen2.5:1.5b"},
        {"qwen2.5-coder-7b-instruct-openvino-npu:4", "qwen2.5-coder:7b"},
        {"DeepSeek-R1-Distill-Qwen-7B-openvino-npu:4", "deepseek-r1:7b"},
        {"qwen3-0.6b-generic-cpu:4", "qwen3:0.6b"},
        {"phi-4-mini", "phi4-mini:3.8b"},
        {"qwen2.5-0.5b", "qwen2.5:0.5b"},
        {"amd/Qwen-2.5_1.5B_Instruct_rai_1.7.1_npu_16K", "qwen2.5:1.5b"},
        {"hf.co/amd/Qwen2.5_3B_Instruct_rai_1.7.1_hybrid", "qwen2.5:3b"},
        {"amd/Qwen3-4B-awq-quant-onnx-ryzenai-1.7-hybrid", "qwen3:4b"},
        {"amd/Llama-3.2-1B-Instruct-awq-uint4-float16-cpu-onnx", "llama3.2:1b"},
        {"amd/DeepSeek-R1-Distill-Llama-8B-awq-asym-uint4-g128-lmhead-onnx-cpu", "deepseek-r1:8b"},
        {"Qwen-2.5-1.5B-Instruct-NPU", "qwen2.5:1.5b"},
        {"meta-llama/Llama-3.1-8B-Instruct", "llama3.1:8b"},
        {"bartowski/Qwen_Qwen3-4B-Instruct-2507-GGUF:Q8_0", "qwen3-it:4b"},
        {"flm:qwen2.5-it:3b", "qwen2.5:3b"},
        {"flm:qwen3.6-moe:35b-a3b", "qwen3.6:35b"},
        {"gpt-oss-20b-generic-cpu:1", "gpt-oss:20b"},
        {"bartowski/google_gemma-4-E4B-it-GGUF", "gemma4:e4b"},
    };
    assert_identities(cases, COUNT_OF(cases));
}

TEST(other_models_with_like_names_do_not) {
    static const Case cases[] = {
        {"amd/Llama-3.2-1B-onnx-ryzenai-npu", "llama3.21b"},
        {"Qwen/Qwen2.5-1.5B", ""},
        {"Phi-4-mini-reasoning-vitis-npu:2", "phi4minireasoning"},
        {"Phi-4-generic-cpu:2", "phi4"},
        {"unsloth/Qwen3-4B-128K-GGUF", "qwen34b128k"},
        {"qwen3-4b-npu-uncensored", ""},
        {"someone/Qwen3-4B-GGUF", ""},
        {"qwen3-4b:mine", ""},
        {"flm:lfm2:1.2b", ""},
        {"flm:gpt-oss-sg:20b", ""},
        {"google/gemma-3-4b-pt", ""},
        {"npu", ""},
        {"qwen_", ""},
    };
    assert_identities(cases, COUNT_OF(cases));
}

TEST(all_that_an_entry_lists_is_that_entrys_model) {
    Error error;
    json_t *catalog = catalog_load(&error), *entry, *item;
    size_t i, j;
    json_array_foreach(catalog, i, entry) {
        const char *name = json_string_value(json_member(entry, "name"));
        json_array_foreach(json_member(entry, "sources"), j, item)
            assert_identities(&(Case){json_string_value(item), name}, 1);
        json_array_foreach(json_member(entry, "npu"), j, item) {
            assert_identities(&(Case){json_string_value(item), name}, 1);
            Target target = build_name_target(json_string_value(item));
            assert_int_equal(target.device, DEVICE_NPU);
            assert_int_not_equal(target.maker, NPU_MAKER_OTHER);
        }
    }
    json_decref(catalog);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vendors_names_lead_to_the_catalog),
        cmocka_unit_test(other_models_with_like_names_do_not),
        cmocka_unit_test(all_that_an_entry_lists_is_that_entrys_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
