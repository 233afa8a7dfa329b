// Turns a word into tokens by merging neighbours, the best-ranked pair first. The ranks come from
// a list of merges or, in a SentencePiece GGUF, from the score of the token that a pair makes.
#pragma once

#include "text/tokenizer/vocabulary.h"

// A merge is filed under the token that it makes, so loading one costs a single look-up.
typedef struct {
    uint32_t left_size; // where the token's spelling is cut
    uint32_t next;      // the rank of another merge that makes this token, or 0
} Merge;

typedef struct {
    uint32_t *ranks; // for each token, that of its score or of one of its merges; 0 for none
    Merge *merges;   // by rank, from 1; NULL if scores rank the pairs
    uint32_t merge_count;
    bool whole_words; // a word that is a token skips merging

    // A character without a token becomes its bytes, or else `unknown`, or else nothing.
    bool byte_fallback, fuses_unknown;
    Token bytes[256], unknown;
} Bpe;

// Memory that serves one word after another. Starts zeroed.
typedef struct {
    Buffer word, symbols, queue;
} BpeScratch;

bool bpe_init_merges(Bpe *bpe, const Vocabulary *vocabulary, size_t most_merges, Error *error);
// Writes the merge "a b" as "ab" and returns the size of "a", or 0 if it is no pair.
size_t bpe_join_merge(Slice merge, Buffer *joined);
// Adds the next-best merge. Returns false if no token has this spelling.
bool bpe_add_merge(Bpe *bpe, const Vocabulary *vocabulary, Slice joined, size_t left_size);
bool bpe_init_scores(Bpe *bpe, const Vocabulary *vocabulary, Error *error);
void bpe_set_score(Bpe *bpe, Token id, float score);
// Turns on byte fallback, and flags the tokens "<0x00>" to "<0xFF>".
void bpe_use_byte_tokens(Bpe *bpe, Vocabulary *vocabulary);
void bpe_free(Bpe *bpe);

// Appends the tokens of a word, in O(n log n). Returns false without memory.
bool bpe_encode(const Bpe *bpe, const Vocabulary *vocabulary, Slice word, BpeScratch *scratch,
                Tokens *out);
void bpe_scratch_free(BpeScratch *scratch);
