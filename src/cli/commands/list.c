#include <time.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "store/details.h"
#include "store/store.h"

enum { FILTER_INSTALLED, FILTER_NOT_INSTALLED, FILTER_ALL };
enum { FLM_SECONDS = 3 }; // then the list goes without its models

// What the variants have for this key, each value once.
static void add_values(Table *table, const json_t *variants, const char *key) {
    Buffer text = {0};
    for (size_t i = 0; i < json_array_size(variants); i++) {
        const json_t *value = json_member(json_array_get(variants, i), key);
        bool is_new = json_string_length(value);
        for (size_t j = 0; is_new && j < i; j++)
            is_new = !json_equal(value, json_member(json_array_get(variants, j), key));
        if (is_new) buffer_printf(&text, "%s%s", text.size ? ", " : "", json_string_value(value));
    }
    table_cell(table, "%s", text.size ? text.data : "-");
    buffer_free(&text);
}

static void add_row(Table *table, const json_t *model) {
    const json_t *variants = json_member(model, "variants"), *first = json_array_get(variants, 0);
    table_member(table, model, "name");
    table_member(table, first, "family");
    table_member(table, first, "parameter_size");
    table_member(table, first, "quantization_level");
    table_cell(table, "%zu", json_array_size(variants));
    add_values(table, variants, "device");
    table_cell(table, "%s",
               json_is_true(json_member(model, "installed"))
                   ? amount_of_bytes(json_number_value(json_member(model, "size"))).text
                   : "not installed");
    double modified = json_number_value(json_member(model, "modified"));
    if (modified)
        table_cell(table, "%s ago", amount_of_time((double)time(NULL) - modified).text);
    else
        table_cell(table, "-");
    add_values(table, variants, "found_in");
    table_end_row(table);
}

static void log_problem(const json_t *model, const json_t *part) {
    const char *problem = json_string_value(json_member(part, "error"));
    if (problem) log_line("%s: %s", json_string_value(json_member(model, "name")), problem);
}

static void log_problems(const json_t *models) {
    fflush(stdout);
    for (size_t i = 0; i < json_array_size(models); i++) {
        const json_t *model = json_array_get(models, i), *variants = json_member(model, "variants");
        log_problem(model, model);
        for (size_t j = 0; j < json_array_size(variants); j++)
            log_problem(model, json_array_get(variants, j));
    }
}

static json_t *find_models(const char *home, Error *error) {
    Builds builds;
    json_t *models = builds_find(&builds, error) && builds_ask_flm(&builds, FLM_SECONDS, error)
                         ? store_list(home, &builds, error)
                         : NULL;
    if (builds.flm_problem.code)
        log_line("cannot list FastFlowLM's models: %s", builds.flm_problem.message);
    for (const Omission *omission = builds.omissions; omission; omission = omission->next)
        log_line(omission->name ? "left out: %s" : "some models may be missing: %s",
                 omission->cause);
    builds_free(&builds);
    return models;
}

// Adds the members that FastFlowLM's list has.
static json_t *mark_installed(json_t *model) {
    const json_t *variant = json_array_get(json_member(model, "variants"), 0);
    json_t *more = json_pack("{sb sf s[s* s* s*]}", "installed", true, "footprint",
                             json_number_value(json_member(model, "size")) / 1e9, "label",
                             details_can(variant, "embedding") ? "embeddings" : NULL,
                             details_can(variant, "thinking") ? "reasoning" : NULL,
                             details_can(variant, "tools") ? "tool-calling" : NULL);
    return json_object_update_new(model, more) == 0 ? json_incref(model) : NULL;
}

static bool has_model(const json_t *models, const json_t *catalog, const json_t *entry) {
    for (size_t i = 0; i < json_array_size(models); i++)
        if (catalog_entry(catalog, json_string_value(
                                       json_member(json_array_get(models, i), "name"))) == entry)
            return true;
    return false;
}

static json_t *filter_models(const json_t *installed, uint64_t filter, Error *error) {
    json_t *catalog = catalog_load(error), *models = catalog ? json_array() : NULL;
    for (size_t i = 0; filter != FILTER_NOT_INSTALLED && i < json_array_size(installed); i++)
        models = json_push(models, mark_installed(json_array_get(installed, i)));
    for (size_t i = 0; filter != FILTER_INSTALLED && i < json_array_size(catalog); i++) {
        const json_t *entry = json_array_get(catalog, i);
        if (!has_model(installed, catalog, entry))
            models =
                json_push(models, json_pack("{sO sb s[] s[]}", "name", json_member(entry, "name"),
                                            "installed", false, "label", "variants"));
    }
    if (!models) error_out_of_memory(error);
    json_decref(catalog);
    return models;
}

static bool list(const char *home, const Arguments *arguments, Error *error) {
    json_t *installed = find_models(home, error);
    json_t *models =
        installed ? filter_models(installed, flag_integer(arguments, FLAG_FILTER, FILTER_INSTALLED),
                                  error)
                  : NULL;
    json_decref(installed);
    if (!models) return false;
    if (flag_is_on(arguments, FLAG_JSON))
        return print_json(json_pack("{so}", "models", models), error);
    Table table =
        table_new("NAME\tFAMILY\tPARAMETERS\tWEIGHTS\tVARIANTS\tDEVICES\tSIZE\tMODIFIED\tFOUND IN");
    for (size_t i = 0; i < json_array_size(models); i++) add_row(&table, json_array_get(models, i));
    bool ok = table_print(&table, error);
    log_problems(models);
    if (!json_array_size(models) && !flag_is_on(arguments, FLAG_QUIET))
        log_line("no models yet; `belay pull qwen3:0.6b` gets one, and `belay add` names your own");
    json_decref(models);
    return ok;
}

const Command command_list = {
    .name = "list",
    .alias = "ls",
    .usage = "",
    .summary = "List the installed models",
    .details = "It includes what Ollama, LM Studio, Foundry Local, Lemonade and FastFlowLM have\n"
               "downloaded, which Belay runs where it is. The details are those of each model's\n"
               "first variant; `belay show` gives them all. `belay ls` does the same.\n",
    .flags = FLAG_BIT(FLAG_JSON) | FLAG_BIT(FLAG_FILTER) | FLAG_BIT(FLAG_QUIET),
    .run = list,
};
