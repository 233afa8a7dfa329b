// The NPUs on the PCI bus that we know by number, so that one is found even without its driver.
#pragma once

#include "os/npu.h"

typedef struct {
    const char *pci_id, *name;
    NpuMaker maker;
} NpuProduct;

// `pci_id` is like "1022:17f0", in either case. NULL if it is not one of them.
const NpuProduct *npu_product(const char *pci_id);
