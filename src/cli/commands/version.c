#include "cli/command.h"
#include "cli/output.h"

static bool version(const char *home, const Arguments *arguments, Error *error) {
    (void)home;
    if (flag_is_on(arguments, FLAG_JSON))
        return print_json(json_pack("{ss}", "version", BELAY_VERSION), error);
    puts("belay " BELAY_VERSION);
    return true;
}

const Command command_version = {
    .name = "version",
    .usage = "",
    .summary = "Print Belay's version",
    .flags = FLAG_BIT(FLAG_JSON),
    .needs_no_home = true,
    .run = version,
};
