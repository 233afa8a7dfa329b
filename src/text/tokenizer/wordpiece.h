// BERT's tokenizer. A word becomes the longest token that starts it, then the longest that goes on
// from there, and so on. As in GGUF, a token that starts a word is spelled with SPACE_MARK.
#pragma once

#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/splitter.h"
#include "text/tokenizer/vocabulary.h"

enum { USUAL_LONGEST_WORD = 100 };

typedef struct {
    size_t longest_word; // in characters
    Token unknown;       // for a longer word, or one that the tokens cannot spell
} WordPiece;

typedef struct {
    bool cleans, isolates_chinese, strips_accents, lowercases;
} BertNormalizer;

bool wordpiece_add_normalizer(Normalizer *normalizer, BertNormalizer bert, Error *error);
bool wordpiece_add_splitter(Splitter *splitter, Error *error);
// Sets a token as tokenizer.json spells it, where `prefix` marks one that continues a word.
bool wordpiece_set(Vocabulary *vocabulary, Token id, Slice spelling, Slice prefix, Error *error);
// Appends the tokens of a word. Returns false without memory.
bool wordpiece_encode(const WordPiece *wordpiece, const Vocabulary *vocabulary, Slice word,
                      Buffer *scratch, Tokens *out);
