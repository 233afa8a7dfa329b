// tokenize MODEL [describe]
//
// Reads a JSON list of {"text", "marks", "continues"} from standard input and prints a list of ids
// for each. Bytes travel as hex, so that they need not be UTF-8. With `describe`, prints what the
// tokenizer says of itself and of every token instead.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "text/tokenizer.h"

static Buffer from_hex(const json_t *string) {
    Slice hex = json_slice(string);
    Buffer bytes = {0};
    for (size_t i = 0; i + 1 < hex.size; i += 2) {
        char digits[] = {hex.data[i], hex.data[i + 1], '\0'};
        buffer_append_byte(&bytes, (char)strtol(digits, NULL, 16));
    }
    return bytes;
}

static bool encode(Tokenizer *tokenizer, const json_t *request, Error *error) {
    Buffer text = from_hex(json_member(request, "text"));
    Buffer marks = from_hex(json_member(request, "marks"));
    EncodeOptions options = {marks.data, json_is_true(json_member(request, "continues"))};
    Tokens tokens = {0};
    bool encoded = tokenizer_encode(tokenizer, buffer_slice(&text), options, &tokens, error);
    printf("[");
    for (size_t i = 0; i < tokens.count; i++) printf("%s%d", i ? "," : "", tokens.ids[i]);
    printf("]\n");
    tokens_free(&tokens);
    buffer_free(&text);
    buffer_free(&marks);
    return encoded;
}

static bool encode_all(Tokenizer *tokenizer, Error *error) {
    json_t *requests = json_loadf(stdin, 0, NULL);
    bool encoded = json_is_array(requests) || FAIL(error, ERROR_INVALID, "expected a JSON list");
    for (size_t i = 0; encoded && i < json_array_size(requests); i++)
        encoded = encode(tokenizer, json_array_get(requests, i), error);
    json_decref(requests);
    return encoded;
}

// The list of tokens runs from id -1 to id `size`, one past each end.
static bool describe(const Tokenizer *tokenizer) {
    const TokenizerInfo *info = tokenizer_info(tokenizer);
    printf("{\"size\":%zu,\"bos\":%d,\"eos\":%d,\"adds_bos\":%d,\"adds_space\":%d,"
           "\"fingerprint\":%" PRIu64 ",\"tokens\":[",
           info->size, info->bos, info->eos, info->adds_bos, info->adds_space, info->fingerprint);
    for (Token id = NO_TOKEN; id <= (Token)info->size; id++) {
        Slice piece = tokenizer_piece(tokenizer, id);
        printf("%s[\"", id == NO_TOKEN ? "" : ",");
        for (size_t i = 0; i < piece.size; i++) printf("%02x", (uint8_t)piece.data[i]);
        printf("\",%d,%d]", tokenizer_is_control(tokenizer, id), tokenizer_is_stop(tokenizer, id));
    }
    printf("]}\n");
    return true;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    Error error = {0};
    Checkpoint *checkpoint = checkpoint_open(argv[1], &error);
    Tokenizer *tokenizer = checkpoint ? tokenizer_load(checkpoint, &error) : NULL;
    bool done = tokenizer && (argc > 2 ? describe(tokenizer) : encode_all(tokenizer, &error));
    if (!done) fprintf(stderr, "%s: %s\n", error_code_name(error.code), error.message);
    tokenizer_free(tokenizer);
    checkpoint_close(checkpoint);
    return !done;
}
