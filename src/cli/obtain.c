#include "cli/obtain.h"

#include <inttypes.h>
#include <uv.h>

#include "base/log.h"
#include "cli/output.h"
#include "cli/status.h"
#include "store/pull.h"
#include "store/store.h"

typedef struct {
    Status status;
    // Where the present run of bytes began, for its speed.
    const char *file;
    uint64_t first_byte, first_ns;
} PullDisplay;

static void show_download(PullDisplay *display, const PullProgress *progress) {
    if (display->file != progress->subject || progress->done < display->first_byte) {
        display->file = progress->subject;
        display->first_byte = progress->done;
        display->first_ns = uv_hrtime();
    }
    if (!status_is_due(&display->status) || progress->done == display->first_byte) return;
    double done = (double)progress->done, total = (double)progress->total;
    double seconds = (double)(uv_hrtime() - display->first_ns + 1) / 1e9;
    double speed = (done - (double)display->first_byte) / seconds;
    status_show(&display->status, "%s  %d%% of %s, %s/s, %s left", progress->subject,
                (int)(100 * done / total), amount_of_bytes(total).text, amount_of_bytes(speed).text,
                amount_of_time((total - done) / speed).text);
}

static void show_pull(void *user, const PullProgress *progress) {
    PullDisplay *display = user;
    Status *status = &display->status;
    switch (progress->step) {
    case PULL_WAITING:
        status_notice(status, "waiting for another pull of %s", progress->subject);
        break;
    case PULL_LISTING: status_notice(status, "pulling from %s", progress->subject); break;
    case PULL_DOWNLOADING: show_download(display, progress); break;
    case PULL_CHECKING:
        status_show(status, "checking %s  %d%%", progress->subject,
                    (int)(100 * (double)progress->done / (double)MAX(progress->total, 1)));
        break;
    case PULL_DOWNLOADED:
        status_notice(status, "downloaded %s (%s)", progress->subject,
                      amount_of_bytes((double)progress->total).text);
        break;
    case PULL_NOTICE: status_notice(status, "%s", progress->subject); break;
    }
}

bool pull_with_progress(const char *home, const char *name, bool force, Error *error) {
    PullDisplay display = {.status = status_new()};
    PullSettings settings = {.force = force, .report = show_pull, .user = &display};
    bool ok = store_pull(home, name, &settings, error);
    status_rest(&display.status);
    return ok;
}

bool obtain_model(const char *home, const Arguments *arguments, Model *model, Error *error) {
    if (!store_resolve(home, arguments->words[0], model, error)) return false;
    uint64_t variant = flag_integer(arguments, FLAG_VARIANT, 0);
    if (variant <= model->variant_count) return true;
    error_set(error, ERROR_INVALID, "%s has no variant %" PRIu64 "; `belay show` lists its %zu",
              model->name, variant, model->variant_count);
    model_free(model);
    return false;
}

bool obtain_or_pull_model(const char *home, const Arguments *arguments, Model *model,
                          Error *error) {
    if (obtain_model(home, arguments, model, error)) return true;
    const char *name = arguments->words[0];
    if (error->code != ERROR_NOT_FOUND || !store_pulls_unasked(name)) return false;
    log_line("%s is not installed yet", name);
    return pull_with_progress(home, name, false, error) &&
           obtain_model(home, arguments, model, error);
}
