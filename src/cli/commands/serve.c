#include "cli/command.h"
#include "cli/obtain.h"
#include "server/server.h"

static bool serve(const char *home, const Arguments *arguments, Error *error) {
    Model model = {0};
    if (arguments->count && !obtain_or_pull_model(home, arguments, &model, error)) return false;
    ServerSettings settings = {
        .host = flag_text(arguments, FLAG_HOST, DEFAULT_HOST),
        .port = (int)flag_integer(arguments, FLAG_PORT, DEFAULT_PORT),
        .any_origin = flag_is_on(arguments, FLAG_CORS),
        .api_key = flag_text(arguments, FLAG_API_KEY, NULL),
        .model = arguments->count ? &model : NULL,
        .supervisor = {.home = home,
                       .load = flags_load_options(arguments),
                       .variant = (uint32_t)flag_integer(arguments, FLAG_VARIANT, 0)},
    };
    bool ok = server_run(&settings, error);
    model_free(&model);
    return ok;
}

const Command command_serve = {
    .name = "serve",
    .usage = "[MODEL]",
    .summary = "Answer Ollama's and OpenAI's HTTP clients",
    .details = "It loads whichever installed model a request names. MODEL is loaded at start,\n"
               "and pulled first if it is a catalog model that is missing. --port 0 takes a\n"
               "free port. --host 0.0.0.0 lets other computers in, so set --api-key with it.\n",
    .most_words = 1,
    .flags = LOAD_FLAGS | ADDRESS_FLAGS | FLAG_BIT(FLAG_CORS),
    .run = serve,
};
