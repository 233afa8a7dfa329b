// Finds added tokens in text by their spelling: the leftmost first, and there the longest.
#pragma once

#include "base/arena.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/vocabulary.h"

typedef struct {
    Slice text;
    Token id;
    unsigned flags;
} AddedToken;

typedef struct {
    AddedToken *tokens; // sorted by text, which makes the array a trie
    size_t count;
    bool first_bytes[256];
    Arena arena;
} AddedTokens;

// Text, then the token that ended it. The white space that the token swallows is in neither.
typedef struct {
    size_t text_end, next;
    Token id; // NO_TOKEN if the passage ended instead
} AddedMatch;

// Collects the tokens that are found in text that this normalizer has rewritten, or with NULL,
// those that are found in the text as given.
bool added_tokens_init(AddedTokens *added, const Vocabulary *vocabulary,
                       const Normalizer *normalizer, Error *error);
void added_tokens_free(AddedTokens *added);

// Passes over a control token if any of its bytes is marked.
AddedMatch added_tokens_find(const AddedTokens *added, Passage passage, size_t from);
