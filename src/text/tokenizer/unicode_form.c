#include "text/tokenizer/unicode_form.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/utf8.h"

enum { LONGEST_DECOMPOSITION = 18, CODE_BITS = 21, CLASS_SHIFT = 56 };

// Older utf8proc takes this vowel for an empty final consonant and drops it after a syllable.
#define HANGUL_O_YAE "\xE1\x86\xA7"

static int combining_class(int32_t code) {
    return utf8proc_get_property(code)->combining_class;
}

static int by_value(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

// A stable sort by combining class. utf8proc's own takes quadratic time on a long run.
static bool sort_accents(int32_t *codes, size_t count) {
    uint64_t *keys = malloc(count * sizeof *keys);
    if (!keys) return false;
    for (size_t i = 0; i < count; i++)
        keys[i] = (uint64_t)combining_class(codes[i]) << CLASS_SHIFT | (uint64_t)i << CODE_BITS |
                  (uint64_t)codes[i];
    qsort(keys, count, sizeof *keys, by_value);
    for (size_t i = 0; i < count; i++) codes[i] = (int32_t)(keys[i] & ((1 << CODE_BITS) - 1));
    free(keys);
    return true;
}

static bool decompose(Slice text, UnicodeForm form, Buffer *out) {
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (form.compatibility ? UTF8PROC_COMPAT : 0);
    while (text.size) {
        int32_t code, parts[LONGEST_DECOMPOSITION];
        text = slice_from(text, utf8_decode(text, &code));
        size_t count = (size_t)utf8proc_decompose_char(code, parts, COUNT_OF(parts), options, NULL);
        buffer_append(out, parts, MIN(count, COUNT_OF(parts)) * sizeof *parts);
    }
    int32_t *codes = (int32_t *)out->data;
    for (size_t start = 0, end = 0, count = out->size / sizeof *codes; end < count; start = ++end) {
        while (end < count && combining_class(codes[end])) end++;
        if (end - start > 1 && !sort_accents(codes + start, end - start)) return false;
    }
    return !out->failed;
}

static void append_run(MarkedText *out, Passage run, UnicodeForm form, Buffer *scratch) {
    buffer_truncate(scratch, 0);
    if (!decompose(run.text, form, scratch)) {
        out->text.failed = true;
        return;
    }
    int32_t *codes = (int32_t *)scratch->data;
    utf8proc_ssize_t count = (utf8proc_ssize_t)(scratch->size / sizeof *codes);
    if (form.composed)
        count = utf8proc_normalize_utf32(codes, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    size_t start = out->text.size, same = 0;
    for (utf8proc_ssize_t i = 0; i < count; i++) utf8_append(&out->text, codes[i]);
    while (same < MIN(run.text.size, out->text.size - start) &&
           out->text.data[start + same] == run.text.data[same])
        same++;
    buffer_append(&out->marks, run.marks, same);
    passage_mark_rest(out, passage_is_marked(passage_part(run, same, run.text.size)));
}

static bool is_ascii(char byte) {
    return (uint8_t)byte < 0x80;
}

// Whether the character at this offset leaves those before it alone.
static bool begins_run(Slice text, size_t at) {
    return at == text.size || is_ascii(text.data[at]) ||
           slice_starts_with(slice_from(text, at), slice_of(HANGUL_O_YAE));
}

void unicode_form_append(MarkedText *out, Passage passage, UnicodeForm form) {
    Buffer scratch = {0};
    size_t copied = 0;
    for (size_t start = 0, end; start < passage.text.size; start = end) {
        end = start + 1;
        while (!begins_run(passage.text, end)) end++;
        if (end == start + 1) continue; // ASCII is the same in every form
        passage_append(out, passage_part(passage, copied, start));
        append_run(out, passage_part(passage, start, end), form, &scratch);
        copied = end;
    }
    passage_append(out, passage_part(passage, copied, passage.text.size));
    buffer_free(&scratch);
}
