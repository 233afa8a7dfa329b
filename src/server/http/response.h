// Writes one HTTP response as bytes.
#pragma once

#include "server/http/request.h"

typedef enum { BODY_WHOLE, BODY_CHUNKED, BODY_UNTIL_CLOSE } BodyFraming;

// A zeroed response has not begun.
typedef struct {
    int status;
    Buffer headers; // those that were added, each after a line break
    BodyFraming framing;
    bool keep_alive;
} HttpResponse;

// Does nothing if the response has a header of that name.
void response_add_header(HttpResponse *response, const char *name, Slice value);
// Appends the head and the body. Without a `type` there is no body.
void response_write_whole(HttpResponse *response, const HttpRequest *request, int status,
                          const char *type, Slice body, Buffer *out);
// Appends the head of a 200 whose body follows in parts.
void response_write_head(HttpResponse *response, const HttpRequest *request, const char *type,
                         Buffer *out);
void response_write_part(const HttpResponse *response, Slice part, bool is_last, Buffer *out);
void response_free(HttpResponse *response);
