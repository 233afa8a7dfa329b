// Screens replies as if a vendor streamed them. Reads {"referee": PATH or null, "cases":
// [{"prompt", "pieces": [...]}]} from standard input, and prints a JSON line for each case: how
// many bytes had "passed" after each piece, the "fault" if there was one, and its "scores" and
// worst "surprise".
#include <stdio.h>

#include "format/json.h"
#include "vendor/screen.h"

static bool emit(void *user, const Event *event, bool more) {
    (void)user, (void)more;
    fprintf(stderr, "%.*s\n", (int)event->text.size, event->text.data);
    return true;
}

static bool progress(void *user, Progress ignored) {
    (void)user, (void)ignored;
    return true;
}

static json_t *screen_case(Vendor *vendor, const json_t *given) {
    Request request = request_new(OPERATION_GENERATE, INPUT_MESSAGES);
    request.messages =
        json_pack("[{ss sO}]", "role", "user", "content", json_member(given, "prompt"));
    const json_t *pieces = json_member(given, "pieces");
    Screen screen = {.vendor = vendor, .request = &request};
    Buffer text = {0};
    Error error;
    json_t *passed = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i <= json_array_size(pieces); i++) {
        buffer_append_slice(&text, json_slice(json_array_get(pieces, i)));
        ok = screen_text(&screen, buffer_slice(&text), i == json_array_size(pieces), &error);
        passed = json_push(passed, json_integer((json_int_t)screen.passed));
    }
    buffer_free(&text);
    request_free(&request);
    return json_pack("{so ss? si sf}", "passed", passed, "fault", ok ? NULL : error.message,
                     "scores", (int)screen.scores.count, "surprise", screen.scores.worst);
}

int main(void) {
    json_t *job = json_loadf(stdin, JSON_ALLOW_NUL, NULL);
    const json_t *cases = json_member(job, "cases");
    Load load = {.companion_path = json_slice(json_member(job, "referee")), .options.threads = 1};
    Vendor vendor = {0};
    Error error;
    if (!cases ||
        !referee_open(&vendor.referee, &load, engine_load, (Sink){emit, progress, NULL}, &error))
        return 2;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        json_t *outcome = screen_case(&vendor, json_array_get(cases, i));
        json_dumpf(outcome, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
        json_decref(outcome);
    }
    vendor_free(&vendor);
    json_decref(job);
    return 0;
}
