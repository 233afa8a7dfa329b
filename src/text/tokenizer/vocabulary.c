#include "text/tokenizer/vocabulary.h"

#include <stdlib.h>

#include "base/hash.h"
#include "text/tokenizer/byte_level.h"

enum { ID_MASK = 2 * MOST_TOKENS - 1, MOST_TEXT = 1 << 30 };

bool vocabulary_init(Vocabulary *vocabulary, size_t size, Error *error) {
    if (!size || size > MOST_TOKENS)
        return FAIL(error, ERROR_DAMAGED, "the vocabulary claims %zu tokens", size);
    vocabulary->entries = calloc(size, sizeof *vocabulary->entries);
    if (!vocabulary->entries || !buffer_reserve(&vocabulary->text, 0)) return FAIL_MEMORY(error);
    vocabulary->size = size;
    return true;
}

bool vocabulary_set(Vocabulary *vocabulary, Token id, Slice spelling, unsigned flags,
                    Error *error) {
    if (spelling.size > UINT16_MAX || vocabulary->text.size > MOST_TEXT)
        return FAIL(error, ERROR_DAMAGED, "token %d is too long, at %zu bytes", id, spelling.size);
    vocabulary->entries[id] = (VocabularyEntry){
        .spelling = vocabulary->text.size,
        .spelling_size = spelling.size,
        .flags = spelling.size ? flags : 0,
    };
    buffer_append_slice(&vocabulary->text, spelling);
    return !vocabulary->text.failed || FAIL_MEMORY(error);
}

static Token id_in(uint32_t slot) {
    return (Token)(slot & ID_MASK) - 1;
}

// The slot that holds this spelling, or the empty one where it belongs.
static inline uint32_t *find_slot(const Vocabulary *vocabulary, Slice spelling, uint32_t *tag) {
    uint64_t hash = hash_bytes(0, spelling.data, spelling.size);
    *tag = (uint32_t)(hash >> 32) & ~(uint32_t)ID_MASK;
    for (;; hash++) {
        uint32_t *slot = &vocabulary->slots[hash & vocabulary->slot_mask];
        if (!*slot || ((*slot ^ *tag) <= ID_MASK &&
                       slice_equal(vocabulary_spelling(vocabulary, id_in(*slot)), spelling)))
            return slot;
    }
}

bool vocabulary_index(Vocabulary *vocabulary, Error *error) {
    size_t capacity = 2;
    while (capacity < 2 * vocabulary->size) capacity *= 2;
    vocabulary->slots = calloc(capacity, sizeof *vocabulary->slots);
    if (!vocabulary->slots) return FAIL_MEMORY(error);
    vocabulary->slot_mask = capacity - 1;
    for (Token id = 0; (size_t)id < vocabulary->size; id++) {
        if (!vocabulary->entries[id].flags) continue;
        uint32_t tag, *slot = find_slot(vocabulary, vocabulary_spelling(vocabulary, id), &tag);
        if (!vocabulary_has(vocabulary, id_in(*slot), TOKEN_MERGEABLE))
            *slot = tag | (uint32_t)(id + 1);
    }
    return true;
}

Token vocabulary_find(const Vocabulary *vocabulary, Slice spelling) {
    uint32_t tag;
    return id_in(*find_slot(vocabulary, spelling, &tag));
}

void vocabulary_make_control(Vocabulary *vocabulary, Token id) {
    if (!vocabulary_has(vocabulary, id, TOKEN_MERGEABLE | TOKEN_ADDED)) return;
    Slice spelling = vocabulary_spelling(vocabulary, id);
    char first = spelling.data[0], last = spelling.data[spelling.size - 1];
    if (spelling.size < 3 || !((first == '<' && last == '>') || (first == '[' && last == ']')))
        return;
    VocabularyEntry *entry = &vocabulary->entries[id];
    entry->flags = (entry->flags & ~TOKEN_MERGEABLE) | TOKEN_ADDED | TOKEN_CONTROL;
}

static size_t restore_spaces(Slice spelling, char *piece) {
    size_t size = 0;
    while (spelling.size) {
        bool is_space = slice_starts_with(spelling, slice_of(SPACE_MARK));
        piece[size++] = is_space ? ' ' : spelling.data[0];
        spelling = slice_from(spelling, is_space ? strlen(SPACE_MARK) : 1);
    }
    return size;
}

// Writes a piece that is shorter than its spelling and returns its size. Returns the spelling's
// size if the two are the same.
static size_t decode(Slice spelling, unsigned flags, bool byte_level, char *piece) {
    if (flags & TOKEN_BYTE) {
        piece[0] = (char)strtol(spelling.data + strlen("<0x"), NULL, 16); // ends at the '>'
        return 1;
    }
    if (flags & TOKEN_CONTROL) return spelling.size;
    if (!byte_level) return restore_spaces(spelling, piece);
    return flags & TOKEN_ADDED ? spelling.size : byte_level_decode(spelling, piece);
}

bool vocabulary_make_pieces(Vocabulary *vocabulary, bool byte_level, Error *error) {
    Buffer *text = &vocabulary->text;
    if (!buffer_reserve(text, text->size)) return FAIL_MEMORY(error);
    for (Token id = 0; (size_t)id < vocabulary->size; id++) {
        VocabularyEntry *entry = &vocabulary->entries[id];
        if (!entry->flags) continue;
        entry->piece_size = decode(vocabulary_spelling(vocabulary, id), entry->flags, byte_level,
                                   text->data + text->size);
        bool same = entry->piece_size == entry->spelling_size;
        entry->piece = same ? entry->spelling : text->size;
        if (!same) text->size += entry->piece_size;
    }
    text->data[text->size] = '\0';
    return true;
}

// Gaps are left out, since GGUF pads a vocabulary to the model's rows. So are flags, on which the
// formats disagree.
uint64_t vocabulary_fingerprint(const Vocabulary *vocabulary) {
    uint64_t sum = 0;
    for (Token id = 0; (size_t)id < vocabulary->size; id++) {
        Slice piece = vocabulary_piece(vocabulary, id);
        if (piece.size) sum += hash_bytes(hash_mix((uint64_t)id), piece.data, piece.size);
    }
    return sum;
}

void vocabulary_free(Vocabulary *vocabulary) {
    free(vocabulary->entries);
    free(vocabulary->slots);
    buffer_free(&vocabulary->text);
}
