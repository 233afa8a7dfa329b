#include "cli/command.h"
#include "cli/obtain.h"
#include "cli/output.h"
#include "cli/validate/print.h"

static bool is_sound(const json_t *part) {
    return json_is_true(json_member(part, "sound"));
}

// A machine that cannot serve would make every model look bad, so it tries none.
static json_t *examine(const char *home, const Model *model, const Arguments *arguments,
                       Error *error) {
    json_t *machine = examine_machine(home, error), *found = NULL;
    bool tries_model = model->variant_count && is_sound(machine);
    if (tries_model) found = examine_model(home, model, arguments, error);
    if (!machine || (tries_model && !found)) {
        json_decref(machine);
        return NULL;
    }
    json_t *findings =
        json_pack("{ss sb so so*}", "version", BELAY_VERSION, "ready",
                  is_sound(found ? found : machine), "machine", machine, "model", found);
    if (!findings) error_out_of_memory(error);
    return findings;
}

static bool print_findings(json_t *findings, const Arguments *arguments, const Secrets *secrets,
                           Error *error) {
    if (flag_is_on(arguments, FLAG_JSON)) return print_json(json_incref(findings), error);
    if (flag_is_on(arguments, FLAG_REPORT)) return print_report(findings, secrets, error);
    return print_tables(findings, error);
}

static bool fail_unless_ready(const json_t *findings, Error *error) {
    if (json_is_true(json_member(findings, "ready"))) return true;
    Buffer verdict = {0};
    append_verdict(&verdict, findings);
    error_set(error, ERROR_FAULT, "%s", buffer_slice(&verdict).data);
    buffer_free(&verdict);
    return false;
}

// People paste standard error along with a report.
static void hide_in_error(const Secrets *secrets, Error *error) {
    Buffer message = {0};
    secrets_hide(secrets, slice_of(error->message), &message);
    error_set(error, error->code, "%s", buffer_slice(&message).data);
    buffer_free(&message);
}

static bool validate(const char *home, const Arguments *arguments, Error *error) {
    bool is_report = flag_is_on(arguments, FLAG_REPORT);
    Model model = {0};
    Secrets secrets = {0};
    bool ok = !arguments->count || obtain_model(home, arguments, &model, error);
    if (!ok) model = (Model){0};
    if (is_report && !secrets_gather(&secrets, home, &model, error)) ok = false;
    json_t *findings = ok ? examine(home, &model, arguments, error) : NULL;
    ok = findings && print_findings(findings, arguments, &secrets, error) &&
         fail_unless_ready(findings, error);
    if (!ok && is_report) hide_in_error(&secrets, error);
    json_decref(findings);
    secrets_free(&secrets);
    model_free(&model);
    return ok;
}

static bool check_usage(const Arguments *arguments, Error *error) {
    return !flag_is_on(arguments, FLAG_JSON) || !flag_is_on(arguments, FLAG_REPORT) ||
           FAIL(error, ERROR_INVALID, "validate takes --json or --report, not both");
}

const Command command_validate = {
    .name = "validate",
    .usage = "[MODEL]",
    .summary = "Check this computer, or a model on each of its variants",
    .details = "Alone, it lists the CPU, memory, NPUs and runtimes, and says why no NPU is in\n"
               "use. With a model, it takes about a minute to check each variant's files, load,\n"
               "self-check, decoding and prompt lengths, and to compare the variants. The exit\n"
               "status is 0 if all is sound, and 1 if not.\n",
    .most_words = 1,
    .flags = LOAD_FLAGS | FLAG_BIT(FLAG_JSON) | FLAG_BIT(FLAG_REPORT),
    .run = validate,
    .check_usage = check_usage,
};
