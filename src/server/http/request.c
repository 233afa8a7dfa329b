#include "server/http/request.h"

#include "base/ascii.h"

// Gives the value of the next header called `name`, and moves `headers` past it.
static Slice next_header(Slice *headers, const char *name) {
    while (headers->size) {
        Slice field = slice_of(headers->data);
        if (field.size + 1 >= headers->size) break; // the head was cut off here
        Slice value = slice_of(field.data + field.size + 1);
        *headers = slice_from(*headers, MIN(field.size + value.size + 2, headers->size));
        if (ascii_same(field, name)) return ascii_trim(value);
    }
    return (Slice){0};
}

Slice http_header(const HttpRequest *request, const char *name) {
    Slice headers = buffer_slice(&request->headers);
    return next_header(&headers, name);
}

bool http_method_is(const HttpRequest *request, const char *method) {
    return slice_is(slice_of(request->method), method);
}

static int refuse(HttpParser *parser, int status, const char *message) {
    parser->status = status;
    error_set(&parser->error, ERROR_INVALID, "%s", message);
    return -1;
}

static int refuse_size(HttpParser *parser, int status, const char *part, int limit_kib) {
    parser->status = status;
    error_set(&parser->error, ERROR_INVALID, "the request's %s is over the limit of %d KiB", part,
              limit_kib);
    return -1;
}

static int check_memory(HttpParser *parser, const Buffer *buffer) {
    if (!buffer->failed) return 0;
    parser->status = 500;
    error_out_of_memory(&parser->error);
    return -1;
}

static int hex_value(char c) {
    c = ascii_lower(c);
    return ascii_is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static void decode_path(Buffer *path, const char *text) {
    buffer_append_byte(path, '/');
    for (; *text && *text != '?' && *text != '#' && !path->failed; text++) {
        int high = *text == '%' ? hex_value(text[1]) : -1;
        int low = high < 0 ? -1 : hex_value(text[2]);
        if (low >= 0 && (high || low)) { // "%00" stays as it is, so that the path is a C string
            buffer_append_byte(path, (char)(high * 16 + low));
            text += 2;
        } else if (*text != '/' || path->data[path->size - 1] != '/') {
            buffer_append_byte(path, *text);
        }
    }
    if (path->size > 1 && path->data[path->size - 1] == '/') buffer_truncate(path, path->size - 1);
}

// A target may be a whole URL, whose host then counts rather than the Host header.
static void read_target(HttpRequest *request, Slice target) {
    const char *path = target.data;
    if (ascii_starts_with(target, "http://")) {
        path += strlen("http://");
        request->host = (Slice){path, strcspn(path, "/?#")};
        path += request->host.size;
    }
    decode_path(&request->path, path);
}

static int append_to_head(HttpParser *parser, Buffer *part, const char *data, size_t size) {
    if (parser->request.method) return 0; // a trailer, which must not pass for a header
    if (parser->target.size + parser->request.headers.size + size > HTTP_LARGEST_HEAD)
        return refuse_size(parser, part == &parser->target ? 414 : 431, "head",
                           HTTP_LARGEST_HEAD >> 10);
    buffer_append(part, data, size);
    return check_memory(parser, part);
}

static int on_target(llhttp_t *llhttp, const char *data, size_t size) {
    HttpParser *parser = llhttp->data;
    return append_to_head(parser, &parser->target, data, size);
}

static int on_header_text(llhttp_t *llhttp, const char *data, size_t size) {
    HttpParser *parser = llhttp->data;
    return append_to_head(parser, &parser->request.headers, data, size);
}

static int on_header_text_end(llhttp_t *llhttp) {
    return on_header_text(llhttp, "", 1);
}

static int on_head_end(llhttp_t *llhttp) {
    HttpParser *parser = llhttp->data;
    HttpRequest *request = &parser->request;
    request->method = llhttp_method_name((llhttp_method_t)llhttp->method);
    request->is_old = llhttp->http_minor == 0;
    request->keep_alive = llhttp_should_keep_alive(llhttp);
    Slice headers = buffer_slice(&request->headers);
    request->host = next_header(&headers, "Host");
    bool one_host = request->host.data ? !next_header(&headers, "Host").data : request->is_old;
    read_target(request, buffer_slice(&parser->target));

    Slice encoding = http_header(request, "Content-Encoding");
    if (llhttp->http_major != 1) return refuse(parser, 505, "use HTTP/1.1 or HTTP/1.0");
    if (!one_host) return refuse(parser, 400, "the request needs exactly one Host header");
    if (encoding.size && !ascii_same(encoding, "identity"))
        return refuse(parser, 415, "Content-Encoding is not supported; send the body as it is");
    if (llhttp->content_length > HTTP_LARGEST_BODY)
        return refuse_size(parser, 413, "body", HTTP_LARGEST_BODY >> 10);
    return check_memory(parser, &request->path);
}

static int on_body(llhttp_t *llhttp, const char *data, size_t size) {
    HttpParser *parser = llhttp->data;
    Buffer *body = &parser->request.body;
    if (size > HTTP_LARGEST_BODY - body->size)
        return refuse_size(parser, 413, "body", HTTP_LARGEST_BODY >> 10);
    buffer_append(body, data, size);
    return check_memory(parser, body);
}

// Each request gets a fresh parser, so llhttp never acts on an Upgrade header.
static int on_request_end(llhttp_t *llhttp) {
    HttpParser *parser = llhttp->data;
    parser->request.is_complete = true;
    return HPE_PAUSED;
}

void http_parser_init(HttpParser *parser) {
    static const llhttp_settings_t callbacks = {
        .on_url = on_target,
        .on_header_field = on_header_text,
        .on_header_field_complete = on_header_text_end,
        .on_header_value = on_header_text,
        .on_header_value_complete = on_header_text_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_request_end,
    };
    *parser = (HttpParser){0};
    llhttp_init(&parser->llhttp, HTTP_REQUEST, &callbacks);
    parser->llhttp.data = parser;
}

void http_parser_free(HttpParser *parser) {
    buffer_free(&parser->target);
    buffer_free(&parser->request.path);
    buffer_free(&parser->request.headers);
    buffer_free(&parser->request.body);
}

bool http_parse(HttpParser *parser, Slice *input) {
    llhttp_errno_t result = llhttp_execute(&parser->llhttp, input->data, input->size);
    if (result == HPE_OK || parser->request.is_complete) {
        const char *end =
            result == HPE_OK ? input->data + input->size : llhttp_get_error_pos(&parser->llhttp);
        *input = slice_from(*input, (size_t)(end - input->data));
        return true;
    }
    if (parser->status) return false;
    parser->status = 400;
    return FAIL(&parser->error, ERROR_INVALID, "this is not a valid HTTP/1.1 request: %s",
                llhttp_get_error_reason(&parser->llhttp));
}
