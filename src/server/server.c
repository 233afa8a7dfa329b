#include "server/server.h"

#include <signal.h>
#include <stdlib.h>

#include "base/log.h"
#include "server/http/listener.h"
#include "server/router.h"

// Every job can have its connection, and all of them fit the usual 1,024 open files.
static const HttpLimits limits = {
    .connections = SUPERVISOR_MOST_JOBS + 384,
    .idle_ms = 120000,
    .sender_ms = 30000,
    .sender_rate = 10000,
    .reader_ms = 600000,
};

#ifdef SIGBREAK // Windows has no SIGTERM; a program that stops another sends Ctrl-Break
static const int stop_signals[] = {SIGINT, SIGBREAK};
#else
static const int stop_signals[] = {SIGINT, SIGTERM};
#endif

typedef struct {
    uv_loop_t loop;
    Service service;
    Listener listener;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    size_t signal_count;
    Error failure; // what stopped the server, unless a signal did
} Server;

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    uv_stop(handle->loop);
}

static bool watch_signals(Server *server, Error *error) {
#ifdef SIGPIPE
    signal(SIGPIPE, SIG_IGN); // a write to a client that has left then fails like any other
#endif
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        int status = uv_signal_init(&server->loop, &server->signals[i]);
        if (!status) server->signal_count++;
        if (!status) status = uv_signal_start(&server->signals[i], on_signal, stop_signals[i]);
        if (status)
            return FAIL(error, ERROR_SYSTEM, "cannot watch signals: %s", uv_strerror(status));
    }
    return true;
}

// A fault or a lack of memory may pass, and the next request tries again. Bad files stay bad.
static void on_preload_failed(Server *server, const Error *error) {
    if (error->code == ERROR_DAMAGED || error->code == ERROR_UNSUPPORTED ||
        error->code == ERROR_NOT_FOUND) {
        server->failure = *error;
        uv_stop(&server->loop);
    } else {
        log_line("cannot load %s: %s", server->service.settings->model->name, error->message);
    }
}

static void on_preload_event(void *user, Job *job, const Event *event) {
    (void)job;
    Server *server = user;
    const char *name = server->service.settings->model->name;
    if (event->kind == EVENT_NOTICE)
        log_line("%s: %.*s", name, (int)event->text.size, event->text.data);
    if (event->kind == EVENT_DONE) log_line("loaded %s", name);
    if (event->kind == EVENT_ERROR) on_preload_failed(server, &event->error);
}

static bool start(Server *server, Error *error) {
    Service *service = &server->service;
    const ServerSettings *settings = service->settings;
    if (!watch_signals(server, error) ||
        !listener_start(&server->listener, settings->host, settings->port, error))
        return false;
    service->is_loopback = listener_is_loopback(&server->listener);
    service->supervisor = supervisor_create(&server->loop, &settings->supervisor, error);
    if (service->supervisor) service->survey = survey_create(&server->loop, settings, error);
    if (!service->survey) return false;
    if (!service->is_loopback && !settings->api_key)
        log_line("warning: anyone who can reach this machine can use the server; set --api-key");
    listener_announce(&server->listener);
    Error problem;
    if (settings->model &&
        !supervisor_load(service->supervisor, settings->model, on_preload_event, server, &problem))
        on_preload_failed(server, &problem);
    return true;
}

static void stop(Server *server) {
    static const Error stopping = {ERROR_BUSY, "the server is shutting down"};
    // First, since closing a connection cancels its job.
    listener_close(&server->listener, server->failure.code ? &server->failure : &stopping);
    if (server->service.supervisor) supervisor_close(server->service.supervisor);
    if (server->service.survey) survey_close(server->service.survey);
    for (size_t i = 0; i < server->signal_count; i++)
        uv_close((uv_handle_t *)&server->signals[i], NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
}

bool server_run(const ServerSettings *settings, Error *error) {
    if (settings->api_key && !settings->api_key[0])
        return FAIL(error, ERROR_INVALID, "the API key is empty; give one, or leave --api-key out");
    Server *server = calloc(1, sizeof *server);
    if (!server) return FAIL_MEMORY(error);
    int status = uv_loop_init(&server->loop);
    if (status < 0) {
        free(server);
        return FAIL(error, ERROR_SYSTEM, "cannot start the event loop: %s", uv_strerror(status));
    }
    server->service = (Service){.settings = settings, .loop = &server->loop};
    listener_init(&server->listener, &server->loop, router_handlers(&server->service), limits);
    if (start(server, &server->failure)) uv_run(&server->loop, UV_RUN_DEFAULT);
    stop(server);
    bool ok = server->failure.code == ERROR_NONE;
    if (!ok) *error = server->failure;
    free(server);
    return ok;
}
