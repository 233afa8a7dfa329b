#include "text/tokenizer/added_tokens.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/utf8.h"

static int by_text(const void *left, const void *right) {
    const AddedToken *a = left, *b = right;
    int order = memcmp(a->text.data, b->text.data, MIN(a->text.size, b->text.size));
    if (order) return order;
    if (a->text.size != b->text.size) return a->text.size < b->text.size ? -1 : 1;
    return a->id - b->id;
}

static bool belongs(const Vocabulary *vocabulary, Token id, bool normalized) {
    // A token that is not whole characters could cut one in two.
    return vocabulary_has(vocabulary, id, TOKEN_ADDED) &&
           vocabulary_has(vocabulary, id, TOKEN_NORMALIZED) == normalized &&
           utf8_is_valid(vocabulary_spelling(vocabulary, id));
}

static bool add(AddedTokens *added, AddedToken token, const Normalizer *normalizer, Error *error) {
    MarkedText scratch[2] = {0};
    Passage passage = {token.text, token.text.data}; // any bytes will do as marks
    bool normalized = !normalizer || normalizer_apply(normalizer, &passage, false, scratch, error);
    token.text.data = normalized ? arena_copy(&added->arena, passage.text) : NULL;
    token.text.size = passage.text.size;
    for (size_t i = 0; i < COUNT_OF(scratch); i++) marked_text_free(&scratch[i]);
    if (!token.text.data) return normalized && FAIL_MEMORY(error);
    if (!token.text.size) return true;
    added->tokens[added->count++] = token;
    added->first_bytes[(uint8_t)token.text.data[0]] = true;
    return true;
}

bool added_tokens_init(AddedTokens *added, const Vocabulary *vocabulary,
                       const Normalizer *normalizer, Error *error) {
    size_t count = 0;
    for (Token id = 0; (size_t)id < vocabulary->size; id++)
        count += belongs(vocabulary, id, normalizer);
    added->tokens = ARENA_NEW(&added->arena, AddedToken, count);
    if (!added->tokens) return FAIL_MEMORY(error);
    for (Token id = 0; added->count < count && (size_t)id < vocabulary->size; id++) {
        AddedToken token = {vocabulary_spelling(vocabulary, id), id, vocabulary->entries[id].flags};
        if (belongs(vocabulary, id, normalizer) && !add(added, token, normalizer, error))
            return false;
    }
    qsort(added->tokens, added->count, sizeof *added->tokens, by_text);
    return true;
}

void added_tokens_free(AddedTokens *added) {
    arena_free(&added->arena);
}

// Among tokens that agree before `depth`, the first whose byte there is at least `byte`.
static size_t first_from(const AddedToken *tokens, size_t low, size_t high, size_t depth,
                         int byte) {
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        Slice text = tokens[middle].text;
        if (text.size > depth && (uint8_t)text.data[depth] >= byte)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static const AddedToken *longest_at(const AddedTokens *added, Passage passage, size_t start) {
    const AddedToken *tokens = added->tokens, *longest = NULL;
    size_t low = 0, high = added->count;
    bool marked = false;
    for (size_t depth = 0; low < high && start + depth < passage.text.size; depth++) {
        int byte = (uint8_t)passage.text.data[start + depth];
        marked |= passage.marks[start + depth] != 0;
        low = first_from(tokens, low, high, depth, byte);
        high = first_from(tokens, low, high, depth, byte + 1);
        if (low < high && tokens[low].text.size == depth + 1 &&
            !(marked && (tokens[low].flags & TOKEN_CONTROL)))
            longest = &tokens[low];
    }
    return longest;
}

static int32_t code_at(Slice text, size_t at) {
    int32_t code = 0;
    if (at < text.size) utf8_decode(slice_from(text, at), &code);
    return code;
}

static size_t step_back(Slice text, size_t at) {
    do at--;
    while (at && (text.data[at] & 0xC0) == 0x80);
    return at;
}

static bool is_space(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return (code >= '\t' && code <= '\r') || code == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

// Letters, accents, digits, underscores and joiners.
static bool is_in_word(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || code == 0x200C || code == 0x200D;
}

static bool touches_word(Slice text, size_t start, size_t end) {
    return (start && is_in_word(code_at(text, step_back(text, start)))) ||
           is_in_word(code_at(text, end));
}

static size_t skip_spaces(Slice text, size_t at) {
    for (int32_t code; is_space(code_at(text, at));) at += utf8_decode(slice_from(text, at), &code);
    return at;
}

static size_t skip_spaces_back(Slice text, size_t at, size_t limit) {
    while (at > limit && is_space(code_at(text, step_back(text, at)))) at = step_back(text, at);
    return at;
}

AddedMatch added_tokens_find(const AddedTokens *added, Passage passage, size_t from) {
    Slice text = passage.text;
    for (size_t start = from, end; added->count && start < text.size; start = end) {
        bool possible = added->first_bytes[(uint8_t)text.data[start]];
        const AddedToken *token = possible ? longest_at(added, passage, start) : NULL;
        end = start + (token ? token->text.size : 1);
        if (!token || ((token->flags & TOKEN_SINGLE_WORD) && touches_word(text, start, end)))
            continue;
        return (AddedMatch){
            .text_end = token->flags & TOKEN_LSTRIP ? skip_spaces_back(text, start, from) : start,
            .next = token->flags & TOKEN_RSTRIP ? skip_spaces(text, end) : end,
            .id = token->id,
        };
    }
    return (AddedMatch){text.size, text.size, NO_TOKEN};
}
