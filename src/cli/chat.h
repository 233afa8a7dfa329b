// The chat prompt of `belay run`.
#pragma once

#include "cli/conversation.h"

// Reads and answers messages until the user leaves. A failed reply ends only that turn.
bool chat_run(const char *home, Conversation *conversation, Error *error);
