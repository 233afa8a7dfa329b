#include "cli/command.h"
#include "cli/input.h"
#include "cli/obtain.h"
#include "cli/output.h"
#include "cli/session.h"

static bool read_text(const Arguments *arguments, Buffer *text, Error *error) {
    if (arguments->count < 2) return input_read(flag_text(arguments, FLAG_FILE, "-"), text, error);
    buffer_append_text(text, arguments->words[1]);
    return !text->failed || FAIL_MEMORY(error);
}

static bool print_ids(const Tokens *tokens, bool as_json, Error *error) {
    Buffer line = {0};
    buffer_append_text(&line, as_json ? "[" : "");
    for (size_t i = 0; i < tokens->count; i++)
        buffer_printf(&line, "%s%d", !i ? "" : as_json ? "," : " ", (int)tokens->ids[i]);
    buffer_append_text(&line, as_json ? "]\n" : "\n");
    return print_buffer(&line, error);
}

static bool tokenize(const char *home, const Arguments *arguments, Error *error) {
    Model model;
    if (!obtain_model(home, arguments, &model, error)) return false;
    LoadOptions load = flags_load_options(arguments);
    load.text_only = true;
    Session *session = session_open(home, &model, arguments, load, error);
    Buffer text = {0};
    Tokens tokens = {0};
    bool ok = session && read_text(arguments, &text, error) &&
              session_encode(session, buffer_slice(&text), false, &tokens, error) &&
              print_ids(&tokens, flag_is_on(arguments, FLAG_JSON), error);
    tokens_free(&tokens);
    buffer_free(&text);
    session_close(session);
    return ok;
}

static bool check_usage(const Arguments *arguments, Error *error) {
    return arguments->count < 2 || !arguments->flags[FLAG_FILE].given ||
           FAIL(error, ERROR_INVALID, "give TEXT or --file, not both");
}

const Command command_tokenize = {
    .name = "tokenize",
    .usage = "MODEL [TEXT]",
    .summary = "Print the token ids of a text",
    .details = "The text is TEXT, or the exact bytes of --file or of standard input. No BOS\n"
               "token is added, and control tokens written in the text count as such. No\n"
               "weights are loaded, so a GGUF file that holds only a vocabulary will do.\n",
    .least_words = 1,
    .most_words = 2,
    .flags = LOAD_FLAGS | FLAG_BIT(FLAG_FILE) | FLAG_BIT(FLAG_JSON),
    .run = tokenize,
    .check_usage = check_usage,
};
