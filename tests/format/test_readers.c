// The GGUF and safetensors readers, on a sound file and on every way of cutting or bending it.
// Each try gets a heap copy of exactly its size, so ASan sees any read past the end.
#include "harness.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "format/gguf.h"
#include "format/json.h"
#include "format/safetensors.h"

enum { MUTATIONS = 20000 };

typedef bool Reader(Gguf *parsed, Slice file, Arena *arena, Error *error);

static bool read_safetensors(Gguf *parsed, Slice file, Arena *arena, Error *error) {
    return safetensors_parse(file, arena, &parsed->tensors, &parsed->tensor_count, error);
}

static void put_integer(Buffer *file, uint64_t value, size_t size) {
    buffer_append(file, &value, size);
}

static void put_string(Buffer *file, const char *text) {
    put_integer(file, strlen(text), 8);
    buffer_append_text(file, text);
}

static void put_key(Buffer *file, const char *key, GgufType type) {
    put_string(file, key);
    put_integer(file, type, 4);
}

static void put_array(Buffer *file, const char *key, GgufType type, uint64_t count) {
    put_key(file, key, GGUF_ARRAY);
    put_integer(file, type, 4);
    put_integer(file, count, 8);
}

static void put_matrix(Buffer *file, const char *name, uint64_t columns, uint64_t rows,
                       uint32_t type, uint64_t offset) {
    put_string(file, name);
    put_integer(file, 2, 4);
    put_integer(file, columns, 8);
    put_integer(file, rows, 8);
    put_integer(file, type, 4);
    put_integer(file, offset, 8);
}

static void put_counting_bytes(Buffer *file, int count) {
    for (int i = 0; i < count; i++) buffer_append_byte(file, (char)i);
}

static Buffer sample_gguf(void) {
    Buffer file = {0};
    buffer_append_text(&file, "GGUF");
    put_integer(&file, 3, 4); // the version
    put_integer(&file, 2, 8); // tensors
    put_integer(&file, 5, 8); // metadata entries
    put_key(&file, "general.alignment", GGUF_U32);
    put_integer(&file, 16, 4);
    put_key(&file, "name", GGUF_STRING);
    put_string(&file, "sample");
    put_key(&file, "half", GGUF_F32);
    put_integer(&file, 0x3F000000, 4);
    put_array(&file, "words", GGUF_STRING, 2);
    put_string(&file, "");
    put_string(&file, "rope");
    put_array(&file, "numbers", GGUF_I16, 2);
    put_integer(&file, 7, 2);
    put_integer(&file, (uint16_t)-300, 2);
    put_matrix(&file, "quantized", 32, 2, 8, 0); // Q8_0: two blocks of 34 bytes
    put_matrix(&file, "plain", 3, 2, 0, 80);     // F32
    put_counting_bytes(&file, (int)(ROUND_UP(file.size, 16) - file.size));
    put_counting_bytes(&file, 80 + 24);
    return file;
}

static Buffer sample_safetensors(void) {
    Buffer file = {0};
    put_string(&file, "{\"__metadata__\":{\"format\":\"pt\"},"
                      "\"b\":{\"dtype\":\"BF16\",\"shape\":[2,3],\"data_offsets\":[8,20]},"
                      "\"a\":{\"dtype\":\"I64\",\"shape\":[],\"data_offsets\":[0,8]}}  ");
    put_counting_bytes(&file, 20);
    return file;
}

static void assert_within(Slice file, const void *data, uint64_t size) {
    uintptr_t offset = (uintptr_t)data - (uintptr_t)file.data;
    assert_true(offset <= file.size && size <= file.size - offset);
}

// Uses everything that a reader vouches for.
static void assert_trustworthy(const Gguf *parsed, Slice file) {
    for (size_t i = 0; i < parsed->value_count; i++) {
        const GgufValue *value = &parsed->values[i];
        const uint8_t *cursor = value->items;
        assert_within(file, value->key.data, value->key.size);
        for (size_t k = 0; k < value->count; k++)
            if (gguf_is_numeric(value)) {
                gguf_number_at(value, k);
            } else {
                Slice string = gguf_next_string(&cursor);
                assert_within(file, string.data, string.size);
            }
    }
    for (size_t i = 0; i < parsed->tensor_count; i++) {
        const Tensor *tensor = &parsed->tensors[i];
        assert_within(file, tensor->data, tensor->bytes);
        double values = 1; // cannot wrap around
        for (uint32_t k = 0; k < tensor->rank; k++) values *= (double)tensor->shape[k];
        assert_true(values == (double)tensor->values);
        if (tensor->type != TYPE_UNSUPPORTED)
            assert_int_equal(tensor->bytes, weight_row_bytes(tensor->type, tensor->values));
    }
}

static Error try_reading(Reader *read, Slice bytes) {
    char *copy = malloc(MAX(bytes.size, 1));
    if (!copy) abort();
    Slice file = {memcpy(copy, bytes.data, bytes.size), bytes.size};
    Arena arena = {0};
    Gguf parsed = {0};
    Error error = {0};
    if (read(&parsed, file, &arena, &error)) {
        assert_int_equal(error.code, ERROR_NONE);
        assert_trustworthy(&parsed, file);
    } else {
        assert_true(error.code == ERROR_DAMAGED || error.code == ERROR_UNSUPPORTED);
        assert_true(utf8_is_valid(slice_of(error.message)) && !strchr(error.message, '\n'));
    }
    assert_in_range(arena.total, 0, 1 << 16); // a lie does not make it allocate
    arena_free(&arena);
    free(copy);
    return error;
}

static void cut_everywhere(Reader *read, Buffer file) {
    for (size_t size = 0; size < file.size; size++) {
        Error error = try_reading(read, (Slice){file.data, size});
        assert_int_equal(error.code, ERROR_DAMAGED);
        assert_non_null(strstr(error.message, "cut short"));
    }
    buffer_free(&file);
}

// Overwrites a few bytes with a random value, a digit, or a number at the edge of its range.
static void mutate(Buffer *file, uint64_t seed) {
    uint64_t random = hash_number(seed, 0), power = UINT64_C(1) << random % 64;
    const uint64_t values[] = {random, '0' + random % 10, random % 45, power, power - 1, -power};
    size_t kind = hash_number(seed, 1) % COUNT_OF(values), size = kind < 3 ? 1 : 8;
    memcpy(file->data + hash_number(seed, 2) % (file->size - size + 1), &values[kind], size);
}

static void mutate_often(Reader *read, Buffer (*sample)(void)) {
    int refused = 0;
    for (uint64_t trial = 0; trial < MUTATIONS; trial++) {
        Buffer file = sample();
        for (uint64_t i = 0; i <= trial % 2; i++) mutate(&file, hash_number(trial, i));
        refused += try_reading(read, buffer_slice(&file)).code != ERROR_NONE;
        buffer_free(&file);
    }
    assert_in_range(refused, MUTATIONS / 10, MUTATIONS - MUTATIONS / 50); // both outcomes occur
}

TEST(gguf_gives_its_values_and_tensors) {
    Buffer file = sample_gguf();
    Arena arena = {0};
    Gguf gguf;
    Error error;
    assert_true(gguf_parse(&gguf, buffer_slice(&file), &arena, &error));
    assert_true(slice_is(gguf_string(&gguf, "name"), "sample"));
    assert_true(gguf_number(&gguf, "half", 0) == 0.5);
    assert_true(gguf_number_at(gguf_find(&gguf, "numbers"), 1) == -300);
    assert_true(gguf_number(&gguf, "name", 9) == 9 && gguf_number(&gguf, "numbers", 9) == 9);
    assert_null(gguf_string(&gguf, "words").data);
    const uint8_t *cursor = gguf_find(&gguf, "words")->items;
    assert_true(slice_is(gguf_next_string(&cursor), ""));
    assert_true(slice_is(gguf_next_string(&cursor), "rope"));

    assert_int_equal(gguf.tensor_count, 2);
    assert_int_equal(gguf.tensors[0].type, TYPE_Q8_0);
    assert_int_equal(gguf.tensors[0].bytes, 68);
    assert_true(slice_is(gguf.tensors[1].name, "plain"));
    assert_int_equal(gguf.tensors[1].shape[0], 3);
    assert_int_equal(gguf.tensors[1].data[0], 80);
    arena_free(&arena);
    buffer_free(&file);
}

TEST(safetensors_gives_its_tensors_innermost_first) {
    Buffer file = sample_safetensors();
    Arena arena = {0};
    Gguf parsed;
    Error error;
    assert_true(read_safetensors(&parsed, buffer_slice(&file), &arena, &error));
    assert_int_equal(parsed.tensor_count, 2);
    assert_int_equal(parsed.tensors[0].type, TYPE_UNSUPPORTED);
    assert_string_equal(parsed.tensors[0].type_name, "I64");
    assert_int_equal(parsed.tensors[1].type, TYPE_BF16);
    assert_int_equal(parsed.tensors[1].shape[0], 3);
    assert_int_equal(parsed.tensors[1].data[0], 8);
    arena_free(&arena);
    buffer_free(&file);
}

TEST(gguf_cut_anywhere_is_refused) {
    cut_everywhere(gguf_parse, sample_gguf());
}

TEST(safetensors_cut_anywhere_is_refused) {
    cut_everywhere(read_safetensors, sample_safetensors());
}

TEST(mutated_gguf_is_refused_or_safe_to_use) {
    mutate_often(gguf_parse, sample_gguf);
}

TEST(mutated_safetensors_is_refused_or_safe_to_use) {
    mutate_often(read_safetensors, sample_safetensors);
}

TEST(json_as_windows_editors_save_it) {
    Error error;
    json_t *value =
        json_parse(slice_of("\xEF\xBB\xBF{\"a\": \"x\\u0000y\", \"b\": null}\r\n"), &error);
    assert_true(slice_equal(json_slice(json_member(value, "a")), (Slice){"x\0y", 3}));
    assert_null(json_member(value, "b"));
    json_decref(value);
    assert_null(json_parse((Slice){"\xFF\xFE{\0}\0", 6}, &error));
    assert_non_null(strstr(error.message, "UTF-16"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gguf_gives_its_values_and_tensors),
        cmocka_unit_test(safetensors_gives_its_tensors_innermost_first),
        cmocka_unit_test(gguf_cut_anywhere_is_refused),
        cmocka_unit_test(safetensors_cut_anywhere_is_refused),
        cmocka_unit_test(mutated_gguf_is_refused_or_safe_to_use),
        cmocka_unit_test(mutated_safetensors_is_refused_or_safe_to_use),
        cmocka_unit_test(json_as_windows_editors_save_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
