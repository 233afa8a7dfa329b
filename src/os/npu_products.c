#include "os/npu_products.h"

#include "base/ascii.h"

static const NpuProduct products[] = {
    {"1022:1502", "AMD XDNA NPU", NPU_MAKER_AMD},
    {"1022:17f0", "AMD XDNA 2 NPU", NPU_MAKER_AMD},
    {"8086:7d1d", "Intel NPU (Meteor Lake)", NPU_MAKER_INTEL},
    {"8086:ad1d", "Intel NPU (Arrow Lake)", NPU_MAKER_INTEL},
    {"8086:643e", "Intel NPU (Lunar Lake)", NPU_MAKER_INTEL},
    {"8086:b03e", "Intel NPU (Panther Lake)", NPU_MAKER_INTEL},
};

const NpuProduct *npu_product(const char *pci_id) {
    for (size_t i = 0; i < COUNT_OF(products); i++)
        if (ascii_same(slice_of(pci_id), products[i].pci_id)) return &products[i];
    return NULL;
}
