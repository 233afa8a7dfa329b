// A blocking HTTP client on libcurl.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct Http Http;

typedef enum {
    HTTP_OK,
    HTTP_REFUSED,     // the server says no, and would say so again
    HTTP_INTERRUPTED, // a cut, a stall or an overloaded server: worth another try
    HTTP_UNREACHABLE, // no connection
    HTTP_FAILED,      // anything else, such as a bad certificate or an error from the receiver
} HttpOutcome;

typedef struct {
    const char *token; // a bearer token, never passed on through a redirect to another host
    long stall_seconds;
    bool direct; // use no proxy
} HttpSettings;

// Takes the body of a 2xx reply, piece by piece. Returning false fails the request.
typedef bool HttpReceiver(void *user, Slice data, Error *error);

typedef struct {
    const char *url;
    bool head;
    uint64_t offset; // asks for the bytes from here on, which the server is free to ignore
    HttpReceiver *receive;
    void *user;
} HttpRequest;

Http *http_create(const HttpSettings *settings, Error *error);
void http_free(Http *http);

// Follows redirects, but never from HTTPS to HTTP. Errors name the host and not the whole URL.
HttpOutcome http_fetch(Http *http, const HttpRequest *request, Error *error);
// Replaces `body` with a reply of modest size, such as a listing.
HttpOutcome http_read(Http *http, const char *url, Buffer *body, Error *error);

// Of the latest request, from its first piece of body on.
long http_status(const Http *http);
// The last header of this name in the reply or its redirects. The data is NULL if there is none.
Slice http_header(const Http *http, const char *name);

// Appends a path with all but its unreserved characters and slashes percent-encoded.
void http_append_path(Buffer *url, Slice path);
