// Who may use the server: the Host and Origin checks, CORS and the API key.
#pragma once

#include "server/exchange.h"

// False if it has answered the request: a refusal, or a preflight.
bool access_admit(const Exchange *exchange, bool needs_key);
// Lets a page from an allowed origin read the answer.
void access_add_headers(const Exchange *exchange);
