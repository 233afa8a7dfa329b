// Generates a reply, or carries on one that another worker began.
#pragma once

#include "generate/runtime.h"

// Sends the events up to DONE. After a failure, the error is the caller's to send.
bool reply_generate(Runtime *runtime, const Request *request, Error *error);
