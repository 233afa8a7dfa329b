// Takes a model's variants through their checks, with one of them in memory at a time.
#include <stdlib.h>

#include "cli/validate/exam.h"
#include "protocol/ability.h"

// For all the variants together. The check of lengths, which comes last, takes what is left.
static const uint64_t budget_ns = 50 * UINT64_C(1000000000);

typedef struct {
    const char *home;
    const Model *model;
    const Arguments *arguments;
    Status status;
    Exam *exams;
    size_t count;
} Plan;

static void check_self_if_wanted(const Plan *plan, Exam *exam, Trial *trial) {
    if (flag_is_on(plan->arguments, FLAG_NO_SELF_CHECK))
        exam_add(exam, "self_check", RESULT_SKIP, "--no-self-check was given");
    else
        check_self(exam, trial);
}

static void run_chats(const Plan *plan, Exam *exam, Trial *trial, uint64_t deadline) {
    if (!check_chat_load(exam, trial)) return;
    check_self_if_wanted(plan, exam, trial);
    check_chat_decode(exam, trial);
    check_chat_lengths(exam, trial, deadline);
    if (plan->count > 1) exam_add(exam, "compare", RESULT_SKIP, "it gives no logits");
}

static void run_checks(const Plan *plan, Exam *exam, Trial *trial, uint64_t deadline) {
    const Arguments *arguments = plan->arguments;
    const char *path = plan->model->variants[exam->variant - 1].path;
    exam->engine = location_engine(path);
    if (!(abilities_of(path) & ABILITY_LOGITS)) {
        run_chats(plan, exam, trial, deadline);
        return;
    }
    exam->shape = read_shape(path);
    check_files(exam, trial, plan->home, arguments->words[0]);
    if (!check_load(exam, trial)) return;
    check_self_if_wanted(plan, exam, trial);
    if (exam->embeds) {
        check_vector_lengths(exam, trial, deadline);
        if (plan->count > 1) exam_add(exam, "compare", RESULT_SKIP, "it gives no logits");
        return;
    }
    check_decode(exam, trial);
    if (plan->count > 1) collect_logits(exam, trial);
    check_lengths(exam, trial, flags_load_options(arguments).chunk_length, deadline);
}

static bool examine_variants(Plan *plan, Error *error) {
    SupervisorSettings settings = {.home = plan->home, .load = flags_load_options(plan->arguments)};
    // The self-check is asked for by name, so that a variant that fails it still runs the rest.
    settings.load.no_self_check = true;
    uint32_t first = (uint32_t)flag_integer(plan->arguments, FLAG_VARIANT, 1);
    for (uint32_t i = 0; i < plan->count; i++) {
        plan->exams[i] = (Exam){.variant = first + i, .rows = json_array()};
        Trial trial = {.model = plan->model, .variant = first + i, .status = &plan->status};
        if (!trial_open(&trial, &settings, error)) return false;
        run_checks(plan, &plan->exams[i], &trial, uv_hrtime() + budget_ns / plan->count);
        trial_close(&trial);
    }
    compare_exams(plan->exams, plan->count);
    return true;
}

static json_t *gather(const Plan *plan, Error *error) {
    json_t *variants = json_array();
    bool sound = true;
    for (const Exam *exam = plan->exams; exam < plan->exams + plan->count; exam++) {
        const char *name = location_name(plan->model->variants[exam->variant - 1].path);
        sound &= !exam->failed;
        variants = json_push(
            variants, json_pack("{sI so ss ss* sb sO}", "variant", (json_int_t)exam->variant,
                                "name", json_line("%s", name), "engine", engine_name(exam->engine),
                                "device", exam->device[0] ? exam->device : NULL, "sound",
                                !exam->failed, "checks", exam->rows));
    }
    json_t *found = json_pack("{so sb so}", "name", json_line("%s", plan->model->name), "sound",
                              sound, "variants", variants);
    if (!found) error_out_of_memory(error);
    return found;
}

json_t *examine_model(const char *home, const Model *model, const Arguments *arguments,
                      Error *error) {
    size_t count = arguments->flags[FLAG_VARIANT].given ? 1 : model->variant_count;
    Plan plan = {home, model, arguments, status_new(), calloc(count, sizeof(Exam)), count};
    if (!plan.exams) {
        error_out_of_memory(error);
        return NULL;
    }
    json_t *found = examine_variants(&plan, error) ? gather(&plan, error) : NULL;
    status_rest(&plan.status);
    for (size_t i = 0; i < count; i++) exam_free(&plan.exams[i]);
    free(plan.exams);
    return found;
}
