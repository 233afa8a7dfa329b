#include "os/file_holder.h"

int file_explain_refusal(int status, const char *from, const char *to) {
    (void)from, (void)to;
    return status;
}

bool file_wait_for_holder(unsigned *tries) {
    ++*tries;
    return false;
}
