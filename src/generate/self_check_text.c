// The thresholds in self_check.c were measured on these very words.
#include "generate/self_check_text.h"

#include "generate/prompt.h"

#define INSTRUCTION "Repeat this text exactly:\n\n"
#define ASK_FOR_PHRASES "Write down some everyday English lists, sayings and famous names."
// Not scored: a sound model may prefer to start in other words.
#define OPENING "On Tuesday, Marta"

static const char *const passage[] = {
    " carried", " 47",      " green",  " lanterns", " past",  " a",   " quiet",  " violinist",
    " who",     " counted", " copper", " spoons",   " under", " the", " bridge",
};
enum { FEWEST_COPIED = 4 };

static const struct {
    const char *cue, *word;
} phrases[] = {
    {"Monday, Tuesday, Wednesday,", " Thursday"},
    {",", " Friday"},
    {", Saturday and", " Sunday"},
    {". Brothers and", " sisters"},
    {", husbands", " and"},
    {"", " wives"},
    {". Romeo and", " Juliet"},
    {", by William", " Shakespeare"},
    {". Easier said", " than"},
    {"", " done"},
    {". January, February,", " March"},
    {",", " April"},
    {",", " May"},
    {". Only the tip of the", " iceberg"},
    {". Einstein's theory of", " relativity"},
    {". Like finding a needle", " in"},
    {" a", " haystack"},
    {". Martin Luther", " King"},
    {" and the civil", " rights"},
    {"", " movement"},
    {". Last but", " not"},
    {"", " least"},
    {", thank you very", " much"},
};
_Static_assert(COUNT_OF(passage) <= MOST_SCORED_WORDS && COUNT_OF(phrases) <= MOST_SCORED_WORDS,
               "a CheckText must hold every scored word");

// `content` is the start of a plain text, or the user's message. Takes it over.
static bool begin_with(Runtime *runtime, InputKind input, Buffer content, CheckText *text,
                       Error *error) {
    Request request = request_new(OPERATION_ENCODE, input);
    request.text = content;
    request.messages = json_pack("[{ssss}]", "role", "user", "content", content.data);
    Prompt prompt = {0};
    bool ok =
        (!content.failed && request.messages && request_set_thinking(&request, false, NULL)) ||
        FAIL_MEMORY(error);
    ok = ok && prompt_encode(runtime, &request, &prompt, error);
    request_free(&request);
    tokens_free(&text->tokens);
    *text = (CheckText){.tokens = prompt.tokens};
    return ok;
}

static bool add_unscored(Runtime *runtime, const char *words, CheckText *text, Error *error) {
    text->bytes += strlen(words);
    return prompt_append_plain(runtime, slice_of(words), true, &text->tokens, error);
}

static bool add_scored(Runtime *runtime, const char *word, CheckText *text, Error *error) {
    size_t start = text->tokens.count;
    if (!add_unscored(runtime, word, text, error)) return false;
    if (!start || text->tokens.count == start) return true; // the vocabulary cannot spell it
    text->words[text->word_count].begin = start;
    text->words[text->word_count++].end = text->tokens.count;
    return true;
}

static bool compose_copy(Runtime *runtime, InputKind input, size_t length, CheckText *text,
                         Error *error) {
    bool is_chat = input == INPUT_MESSAGES;
    Buffer question = {0};
    buffer_printf(&question, "%s" OPENING, is_chat ? INSTRUCTION : "");
    for (size_t i = 0; i < length; i++) buffer_append_slice(&question, slice_of(passage[i]));
    buffer_printf(&question, ".%s", is_chat ? "" : "\n");
    bool ok = begin_with(runtime, input, question, text, error) &&
              prompt_append_plain(runtime, slice_of(OPENING), !is_chat, &text->tokens, error);
    for (size_t i = 0; ok && i < length; i++) ok = add_scored(runtime, passage[i], text, error);
    return ok;
}

static void drop_unless_fit(const Runtime *runtime, size_t room, CheckText *text) {
    Error ignored;
    if (!text->word_count ||
        text->tokens.count > MIN(room, runtime->engine->limits.longest_context) ||
        !prompt_check_ids(runtime, &text->tokens, &ignored))
        text->tokens.count = 0;
}

static bool keep_chat(const Runtime *runtime, bool is_composed, size_t room, CheckText *text,
                      const Error *error) {
    drop_unless_fit(runtime, is_composed ? room : 0, text);
    return is_composed || error->code != ERROR_CANCELLED;
}

bool check_text_chat_copy(Runtime *runtime, size_t room, CheckText *text, Error *error) {
    return keep_chat(runtime, compose_copy(runtime, INPUT_MESSAGES, COUNT_OF(passage), text, error),
                     room, text, error);
}

bool check_text_plain_copy(Runtime *runtime, size_t room, CheckText *text, Error *error) {
    for (size_t length = COUNT_OF(passage); length >= FEWEST_COPIED; length--) {
        if (!compose_copy(runtime, INPUT_TEXT, length, text, error)) return false;
        drop_unless_fit(runtime, room, text);
        if (text->tokens.count) break;
    }
    return true;
}

static bool compose_phrases(Runtime *runtime, InputKind input, CheckText *text, Error *error) {
    bool is_chat = input == INPUT_MESSAGES;
    Slice first_cue = slice_of(phrases[0].cue);
    Buffer start = {0};
    buffer_append_slice(&start, is_chat ? slice_of(ASK_FOR_PHRASES) : first_cue);
    bool ok = begin_with(runtime, input, start, text, error) &&
              (!is_chat || prompt_append_plain(runtime, first_cue, false, &text->tokens, error));
    for (size_t i = 0; ok && i < COUNT_OF(phrases); i++)
        ok = (!i || add_unscored(runtime, phrases[i].cue, text, error)) &&
             add_scored(runtime, phrases[i].word, text, error);
    return ok;
}

bool check_text_phrases(Runtime *runtime, size_t room, CheckText *text, Error *error) {
    if (!compose_phrases(runtime, INPUT_TEXT, text, error)) return false;
    drop_unless_fit(runtime, room, text);
    return true;
}

bool check_text_chat_phrases(Runtime *runtime, size_t room, CheckText *text, Error *error) {
    return keep_chat(runtime, compose_phrases(runtime, INPUT_MESSAGES, text, error), room, text,
                     error);
}
