// A Hugging Face folder: tokenizer.json, and the files beside it that name special tokens.
#include <stdlib.h>

#include "text/tokenizer/stages.h"

#define TOKENIZER_FILE "tokenizer.json"
#define CONFIG_FILE "tokenizer_config.json"

// All but the first may be NULL.
typedef struct {
    json_t *tokenizer, *config, *special_tokens, *generation;
    const json_t *model_config;
} Files;

static bool is_set(const json_t *object, const char *key) {
    return json_is_true(json_member(object, key));
}

// What marks a WordPiece token that continues a word. The data is NULL for any other model.
static Slice wordpiece_prefix(const json_t *model) {
    Slice type = json_slice(json_member(model, "type"));
    bool is_wordpiece = type.data ? slice_is(type, "WordPiece")
                                  : json_member(model, "max_input_chars_per_word") != NULL;
    return is_wordpiece ? json_slice(json_member(model, "continuing_subword_prefix")) : (Slice){0};
}

static bool check_model(const json_t *model, Error *error) {
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    Slice type = json_slice(json_member(model, "type"));
    if (wordpiece_prefix(model).size) return true;
    if (!type.data && json_member(model, "max_input_chars_per_word")) type = slice_of("WordPiece");
    if (type.data && !slice_is(type, "BPE"))
        return FAIL(error, ERROR_UNSUPPORTED, "the tokenizer model '%.*s' is not supported",
                    SLICE_ARGS(type));
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (json_string_length(json_member(model, affixes[i])))
            return FAIL(error, ERROR_UNSUPPORTED, "BPE with %s is not supported", affixes[i]);
    if (json_number_value(json_member(model, "dropout")) > 0)
        return FAIL(error, ERROR_UNSUPPORTED, "BPE with dropout is not supported");
    return json_object_size(json_member(model, "vocab")) ||
           FAIL(error, ERROR_DAMAGED, "model.vocab is missing or empty");
}

// NO_TOKEN unless it is a whole number below `size`.
static Token id_of(const json_t *number, size_t size) {
    json_int_t id = json_is_integer(number) ? json_integer_value(number) : NO_TOKEN;
    return id >= 0 && id < (json_int_t)size ? (Token)id : NO_TOKEN;
}

// The keys of added_tokens_decoder are ids.
static Token id_of_key(const char *key) {
    char *end;
    long long id = strtoll(key, &end, 10);
    return *key && !*end && id >= 0 && id < MOST_TOKENS ? (Token)id : NO_TOKEN;
}

// Checks a token's id and grows `size` to hold it.
static bool make_room(size_t *size, Token id, const char *spelling, Error *error) {
    if (!spelling) return FAIL(error, ERROR_DAMAGED, "an added token has no content");
    if (id == NO_TOKEN)
        return FAIL(error, ERROR_DAMAGED, "the id of the token '%.200s' is no number from 0 to %d",
                    spelling, MOST_TOKENS - 1);
    *size = MAX(*size, (size_t)id + 1);
    return true;
}

static const char *content_of(const json_t *token) {
    return json_string_value(json_member(token, "content"));
}

static bool measure_config(json_t *decoder, size_t *size, Error *error) {
    const char *key;
    json_t *token;
    json_object_foreach(decoder, key, token) {
        if (!make_room(size, id_of_key(key), content_of(token), error)) return false;
    }
    return true;
}

static bool measure(json_t *vocab, const json_t *added, size_t *size, Error *error) {
    const char *spelling;
    json_t *value;
    json_object_foreach(vocab, spelling, value) {
        if (!make_room(size, id_of(value, MOST_TOKENS), spelling, error)) return false;
    }
    size_t i;
    json_array_foreach(added, i, value) {
        if (!make_room(size, id_of(json_member(value, "id"), MOST_TOKENS), content_of(value),
                       error))
            return false;
    }
    return true;
}

static bool set_added(Vocabulary *vocabulary, Token id, const json_t *token, Error *error) {
    Slice content = json_slice(json_member(token, "content"));
    bool special = is_set(token, "special");
    unsigned flags = TOKEN_ADDED;
    if (special)
        flags |= TOKEN_CONTROL;
    else if (slice_equal(content, vocabulary_spelling(vocabulary, id)))
        flags |= vocabulary->entries[id].flags & TOKEN_MERGEABLE;
    if (is_set(token, "lstrip")) flags |= TOKEN_LSTRIP;
    if (is_set(token, "rstrip")) flags |= TOKEN_RSTRIP;
    if (is_set(token, "single_word")) flags |= TOKEN_SINGLE_WORD;
    if (json_member(token, "normalized") ? is_set(token, "normalized") : !special)
        flags |= TOKEN_NORMALIZED;
    return vocabulary_set(vocabulary, id, content, flags, error);
}

// The ids have been checked. As in transformers, the config's added tokens have the last word.
static bool set_tokens(Vocabulary *vocabulary, const json_t *model, const json_t *added,
                       json_t *decoder, Error *error) {
    const char *key;
    json_t *value, *vocab = json_member(model, "vocab");
    Slice prefix = wordpiece_prefix(model);
    json_object_foreach(vocab, key, value) {
        Token id = (Token)json_integer_value(value);
        if (vocabulary->entries[id].flags)
            return FAIL(error, ERROR_DAMAGED, "two tokens have the id %d", id);
        if (prefix.size ? !wordpiece_set(vocabulary, id, slice_of(key), prefix, error)
                        : !vocabulary_set(vocabulary, id, slice_of(key), TOKEN_MERGEABLE, error))
            return false;
    }
    size_t i;
    json_array_foreach(added, i, value) {
        if (!set_added(vocabulary, (Token)json_integer_value(json_member(value, "id")), value,
                       error))
            return false;
    }
    json_object_foreach(decoder, key, value) {
        if (!set_added(vocabulary, id_of_key(key), value, error)) return false;
    }
    return true;
}

// A merge is "a b" or ["a", "b"].
static bool read_merge(Tokenizer *tokenizer, const json_t *merge, Buffer *joined, Error *error) {
    Slice left = json_slice(json_array_get(merge, 0)), right = json_slice(json_array_get(merge, 1));
    size_t left_size = bpe_join_merge(json_slice(merge), joined);
    if (json_array_size(merge) == 2 && left.data && right.data) {
        buffer_truncate(joined, 0);
        buffer_append_slice(joined, left);
        buffer_append_slice(joined, right);
        left_size = left.size;
    }
    if (joined->failed) return FAIL_MEMORY(error);
    if (!left_size)
        return FAIL(error, ERROR_DAMAGED, "merge %u is no pair of tokens",
                    tokenizer->bpe.merge_count + 1);
    return bpe_add_merge(&tokenizer->bpe, &tokenizer->vocabulary, buffer_slice(joined),
                         left_size) ||
           FAIL(error, ERROR_DAMAGED, "a merge makes '%.*s', which is not in the vocabulary",
                SLICE_ARGS(buffer_slice(joined)));
}

static bool read_bpe(Tokenizer *tokenizer, const json_t *model, Error *error) {
    Bpe *bpe = &tokenizer->bpe;
    bpe->whole_words = is_set(model, "ignore_merges");
    bpe->fuses_unknown = is_set(model, "fuse_unk");
    bpe->unknown =
        vocabulary_find(&tokenizer->vocabulary, json_slice(json_member(model, "unk_token")));
    if (is_set(model, "byte_fallback")) bpe_use_byte_tokens(bpe, &tokenizer->vocabulary);
    const json_t *merges = json_member(model, "merges");
    if (merges && !json_is_array(merges))
        return FAIL(error, ERROR_DAMAGED, "model.merges is no list");
    Buffer joined = {0};
    bool read = bpe_init_merges(bpe, &tokenizer->vocabulary, json_array_size(merges), error);
    for (size_t i = 0; read && i < json_array_size(merges); i++)
        read = read_merge(tokenizer, json_array_get(merges, i), &joined, error);
    buffer_free(&joined);
    return read;
}

static bool read_wordpiece(Tokenizer *tokenizer, const json_t *model, Error *error) {
    enum { MOST_CHARACTERS = 1000 }; // the search takes time by the cube of a word's length
    const char *unknown = json_string_value(json_member(model, "unk_token"));
    const json_t *id = unknown ? json_member(json_member(model, "vocab"), unknown) : NULL;
    double longest = json_number_value(json_member(model, "max_input_chars_per_word"));
    tokenizer->wordpiece =
        (WordPiece){longest >= 1 ? (size_t)MIN(longest, MOST_CHARACTERS) : USUAL_LONGEST_WORD,
                    id_of(id, tokenizer->vocabulary.size)};
    return tokenizer->wordpiece.unknown != NO_TOKEN ||
           FAIL(error, ERROR_DAMAGED, "model.unk_token is not in the vocabulary");
}

// The token that the tokenizer's files name, or else the first that the model's files do.
static Token find_special(const Vocabulary *vocabulary, const Files *files, const char *name_key,
                          const char *id_key) {
    const json_t *names[] = {files->config, files->special_tokens};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const json_t *name = json_member(names[i], name_key);
        if (json_is_object(name)) name = json_member(name, "content");
        Token id = vocabulary_find(vocabulary, json_slice(name));
        if (id != NO_TOKEN) return id;
    }
    if (json_is_null(json_object_get(files->config, name_key))) return NO_TOKEN;
    const json_t *ids = json_member(files->generation, id_key);
    if (!ids) ids = json_member(files->model_config, id_key);
    if (!ids) ids = json_member(json_member(files->model_config, "text_config"), id_key);
    return id_of(json_is_array(ids) ? json_array_get(ids, 0) : ids, vocabulary->size);
}

// A model's config often keeps its class's default id, so one out of range is passed over.
static void flag_stops(Vocabulary *vocabulary, const json_t *config) {
    const json_t *ids = json_member(config, "eos_token_id");
    for (size_t i = 0; i < MAX(json_array_size(ids), 1); i++) {
        Token id = id_of(json_is_array(ids) ? json_array_get(ids, i) : ids, vocabulary->size);
        if (id != NO_TOKEN) vocabulary->entries[id].flags |= TOKEN_STOP;
    }
}

static Token closing_of_template(const json_t *processor, size_t size) {
    const json_t *single = json_member(processor, "single");
    const json_t *last = json_array_get(single, json_array_size(single) - 1);
    const char *name = json_string_value(json_member(json_member(last, "SpecialToken"), "id"));
    const json_t *token = name ? json_member(json_member(processor, "special_tokens"), name) : NULL;
    return id_of(json_array_get(json_member(token, "ids"), 0), size);
}

// A template in the post-processor decides whether BOS is added, and which token that is.
static bool read_post_processor(Tokenizer *tokenizer, const json_t *processor, Error *error) {
    const json_t *steps = json_member(processor, "processors");
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (!read_post_processor(tokenizer, json_array_get(steps, i), error)) return false;
    Slice type = json_slice(json_member(processor, "type"));
    size_t size = tokenizer->vocabulary.size;
    if (slice_is(type, "BertProcessing")) {
        tokenizer->info.adds_bos = true;
        tokenizer->info.bos = id_of(json_array_get(json_member(processor, "cls"), 1), size);
        tokenizer->info.closing = id_of(json_array_get(json_member(processor, "sep"), 1), size);
    }
    if (!slice_is(type, "TemplateProcessing")) return true;
    tokenizer->info.closing = closing_of_template(processor, size);
    const json_t *first = json_array_get(json_member(processor, "single"), 0);
    const char *name = json_string_value(json_member(json_member(first, "SpecialToken"), "id"));
    tokenizer->info.adds_bos = name;
    if (!name) return true;
    const json_t *ids =
        json_member(json_member(json_member(processor, "special_tokens"), name), "ids");
    tokenizer->info.bos = id_of(json_array_get(ids, 0), tokenizer->vocabulary.size);
    return tokenizer->info.bos != NO_TOKEN ||
           FAIL(error, ERROR_DAMAGED,
                "the post-processor's token '%.200s' has no id in the vocabulary", name);
}

static bool read_special_tokens(Tokenizer *tokenizer, const Files *files, Error *error) {
    Vocabulary *vocabulary = &tokenizer->vocabulary;
    tokenizer->info.bos = find_special(vocabulary, files, "bos_token", "bos_token_id");
    tokenizer->info.eos = find_special(vocabulary, files, "eos_token", "eos_token_id");
    tokenizer->info.adds_bos = is_set(files->config, "add_bos_token");
    if (is_set(files->config, "add_eos_token")) tokenizer->info.closing = tokenizer->info.eos;
    flag_stops(vocabulary, files->generation);
    flag_stops(vocabulary, files->model_config);
    flag_stops(vocabulary, json_member(files->model_config, "text_config"));
    return read_post_processor(tokenizer, json_member(files->tokenizer, "post_processor"), error);
}

static bool read_files(Tokenizer *tokenizer, const Checkpoint *checkpoint, const Files *files,
                       Error *error) {
    Vocabulary *vocabulary = &tokenizer->vocabulary;
    const json_t *root = files->tokenizer, *model = json_member(root, "model");
    const json_t *added = json_member(root, "added_tokens");
    json_t *vocab = json_member(model, "vocab");
    json_t *decoder = json_member(files->config, "added_tokens_decoder");
    size_t size = 0;
    if (!measure_config(decoder, &size, error))
        return tokenizer_blame(error, checkpoint, CONFIG_FILE);
    bool read =
        check_model(model, error) && measure(vocab, added, &size, error) &&
        vocabulary_init(vocabulary, size, error) &&
        set_tokens(vocabulary, model, added, decoder, error) &&
        vocabulary_index(vocabulary, error) &&
        (wordpiece_prefix(model).size ? read_wordpiece : read_bpe)(tokenizer, model, error) &&
        normalizer_read_json(&tokenizer->normalizer, json_member(root, "normalizer"), error) &&
        splitter_read_json(&tokenizer->splitter, json_member(root, "pre_tokenizer"), error) &&
        read_special_tokens(tokenizer, files, error);
    return read || tokenizer_blame(error, checkpoint, TOKENIZER_FILE);
}

bool tokenizer_read_json(Tokenizer *tokenizer, const Checkpoint *checkpoint, Error *error) {
    const json_t *exported = json_member(checkpoint->genai, "model");
    Files files = {.model_config = exported ? exported : checkpoint->config};
    bool read =
        checkpoint_read_json(checkpoint, CONFIG_FILE, &files.config, error) &&
        checkpoint_read_json(checkpoint, "special_tokens_map.json", &files.special_tokens, error) &&
        checkpoint_read_json(checkpoint, "generation_config.json", &files.generation, error) &&
        checkpoint_read_json(checkpoint, TOKENIZER_FILE, &files.tokenizer, error);
    if (read && !files.tokenizer)
        read = FAIL(error, ERROR_DAMAGED,
                    "%s/" TOKENIZER_FILE ": is missing; download it, or have transformers write "
                    "it with save_pretrained",
                    checkpoint->path);
    read = read && read_files(tokenizer, checkpoint, &files, error);
    json_decref(files.tokenizer);
    json_decref(files.config);
    json_decref(files.special_tokens);
    json_decref(files.generation);
    heap_release(); // the tree of a large vocabulary took 100 MB
    return read;
}
