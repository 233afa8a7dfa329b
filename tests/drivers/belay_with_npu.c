// Belay's commands on a machine with the NPU that the variable NPU names: "qualcomm", "intel",
// "amd" or "old amd". The linker takes this npu_find_all before the library's.
#include <stdlib.h>

#include "cli/cli.h"
#include "os/npu.h"

bool npu_find_all(Arena *arena, const char *root, Npu **first, Error *error) {
    static Npu known[] = {
        {.name = "qualcomm", .pci_id = "", .maker = NPU_MAKER_QUALCOMM},
        {.name = "intel", .pci_id = "8086:643e", .maker = NPU_MAKER_INTEL},
        {.name = "amd", .pci_id = "1022:17F0", .maker = NPU_MAKER_AMD},
        {.name = "old amd", .pci_id = "1022:1502", .maker = NPU_MAKER_AMD},
    };
    (void)arena, (void)root, (void)error;
    *first = NULL;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (slice_is(slice_of(getenv("NPU")), known[i].name)) *first = &known[i];
    if (*first) (*first)->state = NPU_USABLE;
    return true;
}

int main(int argc, char **argv) {
    return cli_main(argc, argv);
}
