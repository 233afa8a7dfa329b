// Reads HTTP/1 requests from bytes, one at a time, on top of llhttp.
#pragma once

#include <llhttp.h>

#include "base/buffer.h"
#include "base/error.h"

enum { HTTP_LARGEST_HEAD = 64 << 10, HTTP_LARGEST_BODY = 64 << 20 };

typedef struct {
    const char *method; // NULL until the head has arrived
    Buffer path;        // decoded, without the query, and without doubled or trailing slashes
    Slice host;         // as the client named it; the data is NULL if it named none
    Buffer headers;     // each name and each value ends in a NUL
    Buffer body;
    bool is_old; // HTTP/1.0, which has neither chunks nor "100 Continue"
    bool keep_alive;
    bool is_complete;
} HttpRequest;

typedef struct {
    HttpRequest request;
    int status; // with which to refuse the request, after a failure
    Error error;
    Buffer target;
    llhttp_t llhttp;
} HttpParser;

void http_parser_init(HttpParser *parser);
void http_parser_free(HttpParser *parser);
// Takes bytes from the front of `input`, up to the end of the request.
bool http_parse(HttpParser *parser, Slice *input);

// The first header of that name. The data is NULL if there is none.
Slice http_header(const HttpRequest *request, const char *name);
bool http_method_is(const HttpRequest *request, const char *method);
