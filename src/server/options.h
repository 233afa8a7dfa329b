// Request fields that every dialect spells alike. Their ranges are the supervisor's to check.
#pragma once

#include "protocol/request.h"
#include "server/fields.h"

// The sampling settings, `seed` and `stop`, from the object in which the dialect keeps them.
bool options_read_sampling(const Fields *options, Request *request);
// `logprobs` as a switch, and `top_logprobs`.
bool options_read_logprobs(const Fields *body, Request *request);
// `variant` and the thinking switch. It also refuses, by name, all that Belay cannot do yet.
bool options_read_common(const Fields *body, Request *request);
