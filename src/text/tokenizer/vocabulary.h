// The tokens. Each has a spelling, as its file writes it and as merging looks it up, and a piece,
// the bytes that it stands for: the spellings "Ġa" and "▁a" are both the piece " a".
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/tokens.h"

#define SPACE_MARK "\xE2\x96\x81" // U+2581, SentencePiece's spelling of a space

enum { MOST_TOKENS = 1 << 22 };

// A token without flags is a gap in the ids.
enum {
    TOKEN_MERGEABLE = 1 << 0, // merging may produce it
    TOKEN_BYTE = 1 << 1,      // "<0x41>": a byte of a character that has no token
    TOKEN_ADDED = 1 << 2,     // found by its spelling, before the text is split into words
    TOKEN_CONTROL = 1 << 3,
    TOKEN_STOP = 1 << 4,
    // How an added token is found:
    TOKEN_LSTRIP = 1 << 5,      // it swallows the white space before it
    TOKEN_RSTRIP = 1 << 6,      // and after it
    TOKEN_SINGLE_WORD = 1 << 7, // not within a word
    TOKEN_NORMALIZED = 1 << 8,  // in the normalized text
};

typedef struct {
    uint32_t spelling, piece; // offsets into the vocabulary's text
    uint16_t spelling_size, piece_size;
    uint16_t flags;
} VocabularyEntry;

typedef struct {
    VocabularyEntry *entries;
    size_t size;
    Buffer text;
    uint32_t *slots; // open addressing by spelling: part of the hash, above the id plus one
    size_t slot_mask;
} Vocabulary;

// To build one: init, set each token, index, adjust flags, make the pieces.
bool vocabulary_init(Vocabulary *vocabulary, size_t size, Error *error);
bool vocabulary_set(Vocabulary *vocabulary, Token id, Slice spelling, unsigned flags, Error *error);
bool vocabulary_index(Vocabulary *vocabulary, Error *error);
// For a token that a file names as its BOS or EOS but does not mark as special. One that reads as
// ordinary text, without brackets, stays as it is.
void vocabulary_make_control(Vocabulary *vocabulary, Token id);
bool vocabulary_make_pieces(Vocabulary *vocabulary, bool byte_level, Error *error);
void vocabulary_free(Vocabulary *vocabulary);

// NO_TOKEN if there is none.
Token vocabulary_find(const Vocabulary *vocabulary, Slice spelling);
uint64_t vocabulary_fingerprint(const Vocabulary *vocabulary);

// Whether the token has any of these flags. False for an id out of range.
static inline bool vocabulary_has(const Vocabulary *vocabulary, Token id, unsigned flags) {
    return (size_t)id < vocabulary->size && (vocabulary->entries[id].flags & flags);
}

static inline Slice vocabulary_spelling(const Vocabulary *vocabulary, Token id) {
    const VocabularyEntry *entry = &vocabulary->entries[id];
    return (Slice){vocabulary->text.data + entry->spelling, entry->spelling_size};
}

static inline Slice vocabulary_piece(const Vocabulary *vocabulary, Token id) {
    const VocabularyEntry *entry = &vocabulary->entries[id];
    return (Slice){vocabulary->text.data + entry->piece, entry->piece_size};
}
