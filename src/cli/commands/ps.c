#include <stdlib.h>

#include "cli/command.h"
#include "cli/output.h"
#include "store/web.h"

enum { PATIENCE_SECONDS = 10 };

// Takes the same --host as `serve`, where an address that means "all" includes this computer.
static char *server_url(const Arguments *arguments) {
    const char *host = flag_text(arguments, FLAG_HOST, DEFAULT_HOST);
    if (strcmp(host, "0.0.0.0") == 0) host = "127.0.0.1";
    if (strcmp(host, "::") == 0) host = "::1";
    bool is_bare_ipv6 = strchr(host, ':') && host[0] != '[';
    return string_printf(is_bare_ipv6 ? "http://[%s]:%d/api/ps" : "http://%s:%d/api/ps", host,
                         (int)flag_integer(arguments, FLAG_PORT, DEFAULT_PORT));
}

static bool fetch(Web *web, const char *url, Buffer *body, Error *error) {
    WebOutcome outcome = web_read(web, url, body, error);
    if (outcome == WEB_UNREACHABLE)
        return FAIL(error, ERROR_SYSTEM,
                    "no server answers at %s; start `belay serve`, or give its --host and --port",
                    url);
    if (outcome == WEB_REFUSED && web_status(web) == 401)
        error_set(error, ERROR_INVALID, "%s; give the server's --api-key", error->message);
    return outcome == WEB_OK;
}

static json_t *ask_server(const Arguments *arguments, Error *error) {
    WebSettings settings = {.token = flag_text(arguments, FLAG_API_KEY, NULL),
                            .stall_seconds = PATIENCE_SECONDS,
                            .direct = true};
    char *url = server_url(arguments);
    if (!url) error_out_of_memory(error);
    Web *web = url ? web_create(&settings, error) : NULL;
    Buffer body = {0};
    json_t *answer = NULL;
    if (web && fetch(web, url, &body, error)) {
        answer = json_parse(buffer_slice(&body), error);
        if (!json_is_array(json_member(answer, "models"))) {
            error_set(error, ERROR_SYSTEM, "%s is not Belay's server; check --host and --port",
                      url);
            json_decref(answer);
            answer = NULL;
        }
    }
    buffer_free(&body);
    web_free(web);
    free(url);
    return answer;
}

static void add_row(Table *table, const json_t *model, const json_t *variant) {
    table_member(table, model, "name");
    table_member(table, variant, "variant");
    table_member(table, variant, "name");
    table_member(table, variant, "engine");
    const json_t *rest = json_member(variant, "rest_seconds");
    if (rest)
        table_cell(table, "resting for %s", amount_of_time(json_number_value(rest)).text);
    else
        table_member(table, variant, "state");
    table_member(table, variant, "pid");
    table_member(table, variant, "context_length");
    table_member(table, variant, "device");
    table_member(table, variant, "faults");
    table_member(table, variant, "last_fault");
    table_end_row(table);
}

static bool ps(const char *home, const Arguments *arguments, Error *error) {
    (void)home;
    json_t *answer = ask_server(arguments, error);
    if (!answer) return false;
    if (flag_is_on(arguments, FLAG_JSON)) return print_json(answer, error);
    Table table =
        table_new("NAME\tVARIANT\tFILE\tENGINE\tSTATE\tPID\tCONTEXT\tDEVICE\tFAULTS\tLAST FAULT");
    const json_t *models = json_member(answer, "models");
    for (size_t i = 0; i < json_array_size(models); i++) {
        const json_t *model = json_array_get(models, i), *variants = json_member(model, "variants");
        for (size_t j = 0; j < MAX(json_array_size(variants), 1); j++)
            add_row(&table, model, json_array_get(variants, j));
    }
    json_decref(answer);
    return table_print(&table, error);
}

const Command command_ps = {
    .name = "ps",
    .usage = "",
    .summary = "Show what a running server has loaded",
    .details = "Each variant has a row. One that has faulted rests for a while, and returns by\n"
               "passing the self-check.\n",
    .flags = ADDRESS_FLAGS | FLAG_BIT(FLAG_JSON),
    .needs_no_home = true,
    .run = ps,
};
