#include "text/marked_text.h"

void marked_text_free(MarkedText *marked) {
    buffer_free(&marked->text);
    buffer_free(&marked->marks);
}
