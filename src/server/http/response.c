#include "server/http/response.h"

#include <stdio.h>

static const char *reason_phrase(int status) {
    switch (status) {
    case 200: return "OK";
    case 204: return "No Content";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 413: return "Content Too Large";
    case 414: return "URI Too Long";
    case 415: return "Unsupported Media Type";
    case 431: return "Request Header Fields Too Large";
    case 499: return "Client Closed Request";
    case 503: return "Service Unavailable";
    case 505: return "HTTP Version Not Supported";
    default: return "Internal Server Error";
    }
}

void response_add_header(HttpResponse *response, const char *name, Slice value) {
    char start[64];
    snprintf(start, sizeof start, "\r\n%s: ", name);
    if (strstr(buffer_slice(&response->headers).data, start)) return;
    buffer_append_text(&response->headers, start);
    // Some values echo the client's, and must not be able to start a line of their own.
    for (size_t i = 0; i < value.size; i++)
        if (value.data[i] >= ' ' && value.data[i] <= '~')
            buffer_append_byte(&response->headers, value.data[i]);
}

static void begin_head(HttpResponse *response, const HttpRequest *request, int status,
                       const char *type, Buffer *out) {
    response->status = status;
    // After a request that was not read to its end, nothing marks the start of the next.
    response->keep_alive =
        request->keep_alive && request->is_complete && response->framing != BODY_UNTIL_CLOSE;
    buffer_printf(out, "HTTP/1.1 %d %s%s\r\n", status, reason_phrase(status),
                  buffer_slice(&response->headers).data);
    if (type) buffer_printf(out, "Content-Type: %s\r\n", type);
    if (!response->keep_alive)
        buffer_append_text(out, "Connection: close\r\n");
    else if (request->is_old)
        buffer_append_text(out, "Connection: keep-alive\r\n");
    out->failed |= response->headers.failed;
}

void response_write_whole(HttpResponse *response, const HttpRequest *request, int status,
                          const char *type, Slice body, Buffer *out) {
    begin_head(response, request, status, type, out);
    if (type) buffer_printf(out, "Content-Length: %zu\r\n", body.size);
    buffer_append_text(out, "\r\n");
    if (!http_method_is(request, "HEAD")) buffer_append_slice(out, body);
}

void response_write_head(HttpResponse *response, const HttpRequest *request, const char *type,
                         Buffer *out) {
    response->framing = request->is_old ? BODY_UNTIL_CLOSE : BODY_CHUNKED;
    begin_head(response, request, 200, type, out);
    if (!request->is_old) buffer_append_text(out, "Transfer-Encoding: chunked\r\n");
    buffer_append_text(out, "Cache-Control: no-cache\r\n\r\n");
}

void response_write_part(const HttpResponse *response, Slice part, bool is_last, Buffer *out) {
    bool chunked = response->framing == BODY_CHUNKED;
    if (chunked && part.size) buffer_printf(out, "%zx\r\n", part.size);
    buffer_append_slice(out, part);
    if (chunked && part.size) buffer_append_text(out, "\r\n");
    if (chunked && is_last) buffer_append_text(out, "0\r\n\r\n");
}

void response_free(HttpResponse *response) {
    buffer_free(&response->headers);
    *response = (HttpResponse){0};
}
