// The findings, for people.
#pragma once

#include "cli/validate/findings.h"
#include "cli/validate/secrets.h"

// Appends one line that says whether all is sound, and if not, what failed.
void append_verdict(Buffer *out, const json_t *findings);

bool print_tables(const json_t *findings, Error *error);
// The same tables in Markdown, without the secrets.
bool print_report(const json_t *findings, const Secrets *secrets, Error *error);
