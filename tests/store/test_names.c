#include "harness.h"

#include "base/ascii.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "os/path.h"
#include "store/catalog.h"
#include "store/store.h"

static Name parsed(const char *text) {
    Name name;
    Error error;
    assert_true(name_parse(&name, text, &error));
    return name;
}

TEST(spellings_of_one_name_share_a_key) {
    static const char *const spellings[] = {"Own/Re.po", "own/re.po:latest", "hf.co/OWN/RE.PO",
                                            "https://huggingface.co/own/re.po:Latest"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        Name name = parsed(spellings[i]);
        assert_string_equal(name.key, "model-own+re.po");
        assert_null(name_tag(&name));
    }
    Name name = parsed("hf.co/Own/Repo:Q8_0");
    assert_true(slice_is(name_repository(&name), "Own/Repo"));
    assert_string_equal(name_tag(&name), "Q8_0");
}

TEST(paths_and_stray_characters_are_no_names) {
    static const char *const texts[] = {
        "",   ".",     "..",    "../a", "a/..", "/a",  "a/",  "a/b/c",   "a\\b", "C:\\a", "a:",
        ":a", "a:b:c", "a:b/c", "a.",   "-a",   "a b", "a+b", "hf.co/a", "a@b",  "é",     "a\n",
    };
    Name name;
    Error error;
    for (size_t i = 0; i < COUNT_OF(texts); i++) assert_false(name_parse(&name, texts[i], &error));
    char text[LONGEST_NAME + 2] = "";
    memset(text, 'a', LONGEST_NAME);
    assert_true(name_parse(&name, text, &error));
    text[LONGEST_NAME] = 'a';
    assert_false(name_parse(&name, text, &error));
}

TEST(every_key_is_a_plain_file_name_that_leads_back) {
    static const char *const pieces[] = {"con", "NUL", "a", "1", ".", "/", ":", "_", "latest", "-"};
    size_t valid = 0;
    for (uint64_t seed = 0; seed < 5000; seed++) {
        Buffer text = {0};
        for (uint64_t i = 0; i <= seed % 6; i++)
            buffer_append_text(&text, pieces[hash_number(seed, i) % COUNT_OF(pieces)]);
        Name name, back;
        Error error;
        if (name_parse(&name, text.data, &error)) {
            valid++;
            assert_true(path_is_plain_name(slice_of(name.key)));
            assert_true(name_from_key(&back, slice_of(name.key)));
            assert_true(ascii_same(slice_of(back.text), name.text));
        }
        buffer_free(&text);
    }
    assert_true(valid > 1000);
}

TEST(file_names_that_windows_misreads_are_not_plain) {
    static const char *const unsafe[] = {"",     "..",       "a.",     "a ",       "a:b",
                                         "CON",  "nul.gguf", "aux .x", "LPT1.txt", "a/b",
                                         "a\\b", "a?",       "\xff"};
    static const char *const plain[] = {"console.gguf", "com.json", ".hidden", "a b", "模型.gguf"};
    for (size_t i = 0; i < COUNT_OF(unsafe); i++)
        assert_false(path_is_plain_name(slice_of(unsafe[i])));
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        assert_true(path_is_plain_name(slice_of(plain[i])));
}

TEST(a_request_cannot_name_a_file) {
    static const char *const paths[] = {".", "/", "..", __FILE__};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        Model model;
        Error error;
        bool needs_builds;
        assert_false(
            store_find("no-such-home", &(Builds){0}, paths[i], &model, &needs_builds, &error));
        assert_int_equal(error.code, ERROR_NOT_FOUND);
    }
}

static void assert_leads_to(const char *text, const json_t *entry) {
    Name name = parsed(text);
    json_t *sources;
    Error error;
    assert_true(catalog_find(&name, &sources, &error));
    assert_string_equal(name.text, json_string_value(json_object_get(entry, "name")));
    assert_true(json_equal(sources, json_object_get(entry, "sources")));
    json_decref(sources);
}

TEST(every_catalog_name_leads_to_its_own_entry_and_each_family_has_a_default) {
    Error error;
    json_t *catalog = catalog_load(&error), *entry, *item;
    assert_true(json_array_size(catalog) > 0);
    size_t i, j;
    json_array_foreach(catalog, i, entry) {
        Name name = parsed(json_string_value(json_object_get(entry, "name")));
        assert_leads_to(name.text, entry);
        json_array_foreach(json_object_get(entry, "aliases"), j, item)
            assert_leads_to(json_string_value(item), entry);
        json_array_foreach(json_object_get(entry, "sources"), j, item) {
            Name source = parsed(json_string_value(item));
            assert_non_null(name_repository(&source).data);
        }
        name.text[strcspn(name.text, ":")] = '\0';
        json_t *sources;
        assert_true(catalog_find(&name, &sources, &error));
        assert_true(json_array_size(sources) > 0);
        json_decref(sources);
    }
    json_decref(catalog);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_name_share_a_key),
        cmocka_unit_test(paths_and_stray_characters_are_no_names),
        cmocka_unit_test(every_key_is_a_plain_file_name_that_leads_back),
        cmocka_unit_test(file_names_that_windows_misreads_are_not_plain),
        cmocka_unit_test(a_request_cannot_name_a_file),
        cmocka_unit_test(every_catalog_name_leads_to_its_own_entry_and_each_family_has_a_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
