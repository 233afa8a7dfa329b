#include <time.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "store/store.h"

static void add_row(Table *table, const json_t *model) {
    const json_t *variants = json_member(model, "variants"), *first = json_array_get(variants, 0);
    table_member(table, model, "name");
    table_member(table, first, "family");
    table_member(table, first, "parameter_size");
    table_member(table, first, "quantization_level");
    table_cell(table, "%zu", json_array_size(variants));
    table_cell(table, "%s", amount_of_bytes(json_number_value(json_member(model, "size"))).text);
    double modified = json_number_value(json_member(model, "modified"));
    if (modified)
        table_cell(table, "%s ago", amount_of_time((double)time(NULL) - modified).text);
    else
        table_cell(table, "-");
    table_end_row(table);
}

static void log_problem(const json_t *model, const json_t *part) {
    const char *problem = json_string_value(json_member(part, "error"));
    if (problem) log_line("%s: %s", json_string_value(json_member(model, "name")), problem);
}

static void log_problems(const json_t *models) {
    fflush(stdout);
    if (!json_array_size(models))
        log_line("no models yet; `belay pull qwen3:0.6b` gets one, and `belay add` names your own");
    for (size_t i = 0; i < json_array_size(models); i++) {
        const json_t *model = json_array_get(models, i), *variants = json_member(model, "variants");
        log_problem(model, model);
        for (size_t j = 0; j < json_array_size(variants); j++)
            log_problem(model, json_array_get(variants, j));
    }
}

static bool list(const char *home, const Arguments *arguments, Error *error) {
    json_t *models = store_list(home, error);
    if (!models) return false;
    if (flag_is_on(arguments, FLAG_JSON))
        return print_json(json_pack("{so}", "models", models), error);
    Table table = table_new("NAME\tFAMILY\tPARAMETERS\tWEIGHTS\tVARIANTS\tSIZE\tMODIFIED");
    for (size_t i = 0; i < json_array_size(models); i++) add_row(&table, json_array_get(models, i));
    bool ok = table_print(&table, error);
    log_problems(models);
    json_decref(models);
    return ok;
}

const Command command_list = {
    .name = "list",
    .usage = "",
    .summary = "List the installed models",
    .details = "The details are those of each model's first variant; `belay show` gives them\n"
               "all. `belay pull --help` lists the models that can be downloaded.\n",
    .flags = FLAG_BIT(FLAG_JSON),
    .run = list,
};
