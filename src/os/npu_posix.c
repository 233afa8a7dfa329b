#include "os/npu.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "os/file.h"
#include "os/npu_products.h"
#include "os/system_file.h"

typedef struct {
    SystemFiles files;
    Npu **end; // of the list
} Search;

static NpuState state_of(SystemFiles *files, const char *device_file) {
    if (!*device_file) return NPU_NO_DRIVER;
    const char *path = system_printf(files, "%s%s", files->root, device_file);
    if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) == 0) return NPU_USABLE;
    return errno == ENOENT ? NPU_NO_DEVICE_FILE : NPU_NO_PERMISSION;
}

static NpuMaker maker_of(const char *driver) {
    return strcmp(driver, "amdxdna") == 0     ? NPU_MAKER_AMD
           : strcmp(driver, "intel_vpu") == 0 ? NPU_MAKER_INTEL
           : strstr(driver, "fastrpc")        ? NPU_MAKER_QUALCOMM
                                              : NPU_MAKER_OTHER;
}

static void add(Search *search, Npu npu) {
    SystemFiles *files = &search->files;
    npu.maker = maker_of(npu.driver);
    npu.state = state_of(files, npu.device_file);
    npu.driver_version =
        system_read(files, system_printf(files, "/sys/module/%s", npu.driver), "version");
    Npu *kept = ARENA_NEW(files->arena, Npu, 1);
    files->failed |= !kept;
    if (!kept) return;
    *kept = npu;
    *search->end = kept;
    search->end = &kept->next;
}

// Whatever a driver has registered as an accelerator counts, so that newer chips are found too.
static void find_accelerators(Search *search) {
    SystemFiles *files = &search->files;
    for (const char *const *entry = system_list(files, "/sys/class/accel"); *entry; entry++) {
        const char *facts = system_read(files, *entry, "device/uevent");
        const char *pci_id = system_field(files, facts, "PCI_ID");
        const NpuProduct *product = npu_product(pci_id);
        add(search, (Npu){
                        .name = product ? product->name : "accelerator",
                        .pci_id = pci_id,
                        .driver = system_field(files, facts, "DRIVER"),
                        .firmware = system_read(files, *entry, "device/fw_version"),
                        .device_file = system_printf(files, "/dev/accel/%s", path_name(*entry)),
                    });
    }
}

static void add_driverless(Search *search, const char *name, const char *pci_id,
                           const char *driver) {
    add(search,
        (Npu){.name = name, .pci_id = pci_id, .driver = driver, .firmware = "", .device_file = ""});
}

// A device that is bound to another driver, such as vfio-pci, has no accelerator either.
static void find_driverless(Search *search) {
    SystemFiles *files = &search->files;
    for (const char *const *entry = system_list(files, "/sys/bus/pci/devices"); *entry; entry++) {
        const char *pci_id = system_field(files, system_read(files, *entry, "uevent"), "PCI_ID");
        const NpuProduct *product = npu_product(pci_id);
        if (product && !*system_list(files, system_printf(files, "%s/accel", *entry)))
            add_driverless(search, product->name, pci_id,
                           product->maker == NPU_MAKER_AMD ? "amdxdna" : "intel_vpu");
    }
}

// Qualcomm's NPU is no PCI device, but the remote processor "cdsp", reached through fastrpc.
static void find_hexagon(Search *search) {
    static const char name[] = "Qualcomm Hexagon NPU", driver[] = "fastrpc";
    static const char *const channels[] = {"fastrpc-cdsp", "fastrpc-cdsp-secure"};
    SystemFiles *files = &search->files;
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        if (!file_exists(system_printf(files, "%s/sys/class/misc/%s", files->root, channels[i])))
            continue;
        const char *file = system_printf(files, "/dev/%s", channels[i]);
        add(search,
            (Npu){
                .name = name, .pci_id = "", .driver = driver, .firmware = "", .device_file = file});
        return;
    }
    for (const char *const *entry = system_list(files, "/sys/class/remoteproc"); *entry; entry++)
        if (strcmp(system_read(files, *entry, "name"), "cdsp") == 0)
            add_driverless(search, name, "", driver);
}

bool npu_find_all(Arena *arena, const char *root, Npu **first, Error *error) {
    *first = NULL;
    Search search = {{.arena = arena, .root = root}, first};
    find_accelerators(&search);
    find_driverless(&search);
    find_hexagon(&search);
    return !search.files.failed || FAIL_MEMORY(error);
}
