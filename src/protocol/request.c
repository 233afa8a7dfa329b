#include "protocol/request.h"

#include <math.h>

Request request_new(Operation operation, InputKind input) {
    return (Request){
        .operation = operation,
        .input = input,
        .add_bos = true,
        .sampling = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN},
        .max_tokens = NO_TOKEN_LIMIT,
        .first_scored = 1,
    };
}

void request_free(Request *request) {
    json_decref(request->messages);
    json_decref(request->variables);
    json_decref(request->stop);
    buffer_free(&request->text);
    tokens_free(&request->tokens);
    buffer_free(&request->resume.text);
    tokens_free(&request->resume.tokens);
    *request = request_new(request->operation, request->input);
}
