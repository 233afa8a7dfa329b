// Unicode's four normalization forms.
#pragma once

#include "text/tokenizer/passage.h"

typedef struct {
    bool composed;      // the C of NFC
    bool compatibility; // the K of NFKC
} UnicodeForm;

// Appends the passage in this form. What is rewritten from marked text is marked.
void unicode_form_append(MarkedText *out, Passage passage, UnicodeForm form);
