#include "cli/command.h"
#include "store/store.h"

static bool remove_models(const char *home, const Arguments *arguments, Error *error) {
    for (size_t i = 0; i < arguments->count; i++)
        if (!store_remove(home, arguments->words[i], error)) return false;
    return true;
}

const Command command_remove = {
    .name = "remove",
    .alias = "rm",
    .usage = "NAME...",
    .summary = "Forget a model, and delete what was downloaded for it",
    .details = "Files that you added stay, and so do other programs' files, and downloads that\n"
               "another name uses. `belay rm` does the same.\n",
    .least_words = 1,
    .most_words = ANY_NUMBER,
    .run = remove_models,
};
