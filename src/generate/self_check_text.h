// The texts that the self-check forces through a model.
#pragma once

#include "generate/runtime.h"

enum { MOST_SCORED_WORDS = 40 };

// Whole words are scored, so that a loss means the same under any tokenizer.
typedef struct {
    Tokens tokens; // the caller's to free; none if the text cannot be had or does not fit
    struct {
        size_t begin, end;
    } words[MOST_SCORED_WORDS];
    size_t word_count;
    size_t bytes; // of the text from the first scored word on
} CheckText;

// Each has at most `room` tokens. A template that is missing, broken or too long is no failure.
// The user asks for a passage to be repeated, and the assistant repeats it.
bool check_text_chat_copy(Runtime *runtime, size_t room, CheckText *text, Error *error);
// The passage twice, with no template, and shortened if need be.
bool check_text_plain_copy(Runtime *runtime, size_t room, CheckText *text, Error *error);
// Phrases whose scored words any reader of English could fill in.
bool check_text_phrases(Runtime *runtime, size_t room, CheckText *text, Error *error);
// The same phrases, as the assistant's answer.
bool check_text_chat_phrases(Runtime *runtime, size_t room, CheckText *text, Error *error);
