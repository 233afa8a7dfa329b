#include "text/tokenizer/bpe.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"

enum { MOST_MERGES = 1 << 28 };

bool bpe_init_scores(Bpe *bpe, const Vocabulary *vocabulary, Error *error) {
    bpe->ranks = calloc(vocabulary->size, sizeof *bpe->ranks);
    return bpe->ranks || FAIL_MEMORY(error);
}

void bpe_set_score(Bpe *bpe, Token id, float score) {
    uint32_t bits = 0; // for -0 too
    if (score != 0) memcpy(&bits, &score, sizeof bits);
    // A float's bits grow with its magnitude, and the highest score must get the lowest rank.
    bpe->ranks[id] = bits >> 31 ? bits : MAX(INT32_MAX - bits, 1);
}

bool bpe_init_merges(Bpe *bpe, const Vocabulary *vocabulary, size_t most_merges, Error *error) {
    if (most_merges > MOST_MERGES)
        return FAIL(error, ERROR_DAMAGED, "the tokenizer claims %zu merges", most_merges);
    bpe->merges = calloc(most_merges + 1, sizeof *bpe->merges);
    return bpe->merges ? bpe_init_scores(bpe, vocabulary, error) : FAIL_MEMORY(error);
}

// The link that holds the rank of this way to make the token, or the 0 that ends its list.
static uint32_t *find_merge(const Bpe *bpe, Token id, size_t left_size) {
    uint32_t *link = &bpe->ranks[id];
    while (*link && bpe->merges[*link].left_size != left_size) link = &bpe->merges[*link].next;
    return link;
}

size_t bpe_join_merge(Slice merge, Buffer *joined) {
    const char *space = merge.size ? memchr(merge.data + 1, ' ', merge.size - 1) : NULL;
    if (!space) return 0;
    size_t left_size = (size_t)(space - merge.data);
    buffer_truncate(joined, 0);
    buffer_append(joined, merge.data, left_size);
    buffer_append_slice(joined, slice_from(merge, left_size + 1));
    return left_size;
}

bool bpe_add_merge(Bpe *bpe, const Vocabulary *vocabulary, Slice joined, size_t left_size) {
    Token id = vocabulary_find(vocabulary, joined);
    if (id == NO_TOKEN) return false;
    uint32_t *link = find_merge(bpe, id, left_size), rank = ++bpe->merge_count;
    bpe->merges[rank] = (Merge){left_size, bpe->merges[*link].next}; // a repeat replaces the first
    *link = rank;
    return true;
}

void bpe_use_byte_tokens(Bpe *bpe, Vocabulary *vocabulary) {
    bpe->byte_fallback = true;
    for (unsigned byte = 0; byte < COUNT_OF(bpe->bytes); byte++) {
        char spelling[sizeof "<0xFF>"];
        snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        Token id = bpe->bytes[byte] = vocabulary_find(vocabulary, slice_of(spelling));
        if (id != NO_TOKEN) vocabulary->entries[id].flags = TOKEN_BYTE;
    }
}

void bpe_free(Bpe *bpe) {
    free(bpe->ranks);
    free(bpe->merges);
}

// A run of the word that ends where the next begins. Symbols 0 and `last` are empty sentinels.
typedef struct {
    uint32_t start;
    uint32_t previous, next; // `next` is 0 once merged into the previous symbol
    Token id;
} Symbol;

typedef struct {
    uint64_t order; // the rank, above the index of the left symbol
    uint32_t end;   // of the right symbol, which tells whether the pair has changed since
    Token id;
} Pair;

typedef struct {
    const Bpe *bpe;
    const Vocabulary *vocabulary;
    const char *word;
    Symbol *symbols;
    uint32_t last;
    Pair *queue; // a binary heap
    size_t queued;
} Merger;

// Control tokens are not mergeable, so no text can add up to one.
static Token find_mergeable(const Vocabulary *vocabulary, Slice spelling) {
    Token id = vocabulary_find(vocabulary, spelling);
    return vocabulary_has(vocabulary, id, TOKEN_MERGEABLE) ? id : NO_TOKEN;
}

static bool has_bytes(const Bpe *bpe, Slice character) {
    for (size_t i = 0; bpe->byte_fallback && i < character.size; i++)
        if (bpe->bytes[(uint8_t)character.data[i]] == NO_TOKEN) return false;
    return bpe->byte_fallback;
}

// Makes a symbol of each character, copying to `kept` those that can be written at all.
static void make_symbols(Merger *merger, Slice word, char *kept) {
    uint32_t size = 0, count = 1;
    merger->symbols[0] = (Symbol){.next = 1};
    while (word.size) {
        int32_t code;
        Slice character = {word.data, utf8_decode(word, &code)};
        word = slice_from(word, character.size);
        Token id = find_mergeable(merger->vocabulary, character);
        if (id == NO_TOKEN && merger->bpe->unknown == NO_TOKEN &&
            !has_bytes(merger->bpe, character))
            continue;
        merger->symbols[count] = (Symbol){size, count - 1, count + 1, id};
        count++;
        memcpy(kept + size, character.data, character.size);
        size += character.size;
    }
    merger->symbols[count] = (Symbol){.start = size};
    merger->last = count;
    merger->word = kept;
}

static void push_pair(Merger *merger, Pair pair) {
    size_t at = merger->queued++;
    for (; at && pair.order < merger->queue[(at - 1) / 2].order; at = (at - 1) / 2)
        merger->queue[at] = merger->queue[(at - 1) / 2];
    merger->queue[at] = pair;
}

static Pair pop_pair(Merger *merger) {
    Pair *queue = merger->queue, best = queue[0], moved = queue[--merger->queued];
    size_t at = 0;
    for (size_t child = 1; child < merger->queued; at = child, child = 2 * at + 1) {
        child += child + 1 < merger->queued && queue[child + 1].order < queue[child].order;
        if (moved.order <= queue[child].order) break;
        queue[at] = queue[child];
    }
    queue[at] = moved;
    return best;
}

// Queues this symbol and the next, if they can merge.
static void offer_pair(Merger *merger, uint32_t left) {
    const Symbol *symbols = merger->symbols;
    uint32_t right = symbols[left].next;
    if (!left || right == merger->last) return;
    uint32_t start = symbols[left].start, end = symbols[symbols[right].next].start;
    Token id = find_mergeable(merger->vocabulary, (Slice){merger->word + start, end - start});
    if (id == NO_TOKEN) return;
    const Bpe *bpe = merger->bpe;
    uint64_t rank =
        bpe->merges ? *find_merge(bpe, id, symbols[right].start - start) : bpe->ranks[id];
    if (rank) push_pair(merger, (Pair){rank << 32 | left, end, id});
}

static void merge_all(Merger *merger) {
    Symbol *symbols = merger->symbols;
    for (uint32_t i = 1; i < merger->last; i++) offer_pair(merger, i);
    while (merger->queued) {
        Pair pair = pop_pair(merger);
        uint32_t left = (uint32_t)pair.order, right = symbols[left].next;
        if (!right || right == merger->last) continue;
        uint32_t after = symbols[right].next;
        if (symbols[after].start != pair.end) continue;
        symbols[left].id = pair.id;
        symbols[left].next = after;
        symbols[after].previous = left;
        symbols[right].next = 0;
        offer_pair(merger, symbols[left].previous);
        offer_pair(merger, left);
    }
}

static bool write_tokens(const Merger *merger, Tokens *out) {
    const Bpe *bpe = merger->bpe;
    bool written = true, after_unknown = false;
    for (uint32_t i = 1; written && i != merger->last; i = merger->symbols[i].next) {
        Symbol symbol = merger->symbols[i];
        Slice text = {merger->word + symbol.start,
                      merger->symbols[symbol.next].start - symbol.start};
        bool unknown = symbol.id == NO_TOKEN && !has_bytes(bpe, text);
        if (symbol.id != NO_TOKEN)
            written = tokens_push(out, symbol.id);
        else if (!unknown)
            for (size_t at = 0; written && at < text.size; at++)
                written = tokens_push(out, bpe->bytes[(uint8_t)text.data[at]]);
        else if (!after_unknown || !bpe->fuses_unknown)
            written = tokens_push(out, bpe->unknown);
        after_unknown = unknown;
    }
    return written;
}

bool bpe_encode(const Bpe *bpe, const Vocabulary *vocabulary, Slice word, BpeScratch *scratch,
                Tokens *out) {
    Token whole = bpe->whole_words ? find_mergeable(vocabulary, word) : NO_TOKEN;
    if (whole != NO_TOKEN) return tokens_push(out, whole);
    if (word.size > INT32_MAX) return false;
    // Each merge takes one pair from the queue and adds at most two.
    Merger merger = {
        .bpe = bpe,
        .vocabulary = vocabulary,
        .symbols = (Symbol *)buffer_reserve(&scratch->symbols, (word.size + 2) * sizeof(Symbol)),
        .queue = (Pair *)buffer_reserve(&scratch->queue, 2 * word.size * sizeof(Pair)),
    };
    char *kept = buffer_reserve(&scratch->word, word.size);
    if (!merger.symbols || !merger.queue || !kept) return false;
    make_symbols(&merger, word, kept);
    merge_all(&merger);
    return write_tokens(&merger, out);
}

void bpe_scratch_free(BpeScratch *scratch) {
    buffer_free(&scratch->word);
    buffer_free(&scratch->symbols);
    buffer_free(&scratch->queue);
}
