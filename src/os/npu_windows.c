#include "os/npu.h"

#include "os/wide_windows.h"

#include <cfgmgr32.h>
#include <setupapi.h>

#include "base/ascii.h"
#include "os/npu_products.h"
#include "os/system_file.h"

// Device Manager's "Neural processors". Whatever a driver has put there counts, so that newer chips
// are found too.
static const GUID accelerator_class = {
    0xf01a9d53, 0x3ff6, 0x48d2, {0x9f, 0x97, 0xc8, 0xa7, 0x00, 0x4b, 0xe1, 0x0c}};

static const struct {
    const char *driver;
    const char *id_starts[2];
} makers[] = {
    [NPU_MAKER_OTHER] = {"its maker's driver", {0}},
    [NPU_MAKER_QUALCOMM] = {"Qualcomm's Hexagon NPU driver", {"ACPI\\QCOM", "ACPI\\VEN_QCOM"}},
    [NPU_MAKER_AMD] = {"AMD's NPU driver", {"PCI\\VEN_1022"}},
    [NPU_MAKER_INTEL] = {"Intel's NPU driver", {"PCI\\VEN_8086"}},
};

typedef struct {
    SystemFiles files;
    HDEVINFO set;
    SP_DEVINFO_DATA device;
} Search;

static const char *keep(Search *search, const wchar_t *text) {
    const char *kept = wide_to_utf8(search->files.arena, text);
    search->files.failed |= !kept;
    return kept ? kept : "";
}

static const char *property(Search *search, DWORD which) {
    wchar_t text[256] = {0};
    bool found = SetupDiGetDeviceRegistryPropertyW(search->set, &search->device, which, NULL,
                                                   (BYTE *)text, sizeof text - sizeof *text, NULL);
    return found ? keep(search, text) : "";
}

// Such as "PCI\VEN_1022&DEV_17F0&SUBSYS_0F3C1043&REV_10\4&2B0E&0&0142".
static const char *instance_id(Search *search) {
    wchar_t id[MAX_DEVICE_ID_LEN + 1];
    bool found = SetupDiGetDeviceInstanceIdW(search->set, &search->device, id, COUNT_OF(id), NULL);
    return found ? keep(search, id) : "";
}

static const char *pci_id_of(Search *search, const char *id) {
    enum { VENDOR_AT = 8, DEVICE_AT = 17, DIGITS = 4 };
    if (strlen(id) < DEVICE_AT + DIGITS || !ascii_starts_with(slice_of(id), "PCI\\VEN_")) return "";
    return system_printf(&search->files, "%.4s:%.4s", id + VENDOR_AT, id + DEVICE_AT);
}

static NpuMaker maker_of(const char *id) {
    for (size_t i = 0; i < COUNT_OF(makers); i++)
        for (size_t j = 0; j < COUNT_OF(makers[i].id_starts) && makers[i].id_starts[j]; j++)
            if (ascii_starts_with(slice_of(id), makers[i].id_starts[j])) return (NpuMaker)i;
    return NPU_MAKER_OTHER;
}

static const char *driver_version(Search *search) {
    HKEY key = SetupDiOpenDevRegKey(search->set, &search->device, DICS_FLAG_GLOBAL, 0, DIREG_DRV,
                                    KEY_READ);
    if (key == INVALID_HANDLE_VALUE) return "";
    const char *version = windows_registry_text(search->files.arena, key, NULL, L"DriverVersion");
    RegCloseKey(key);
    return version;
}

static bool has_problem(const Search *search) {
    ULONG status = 0, problem = 0;
    return CM_Get_DevNode_Status(&status, &problem, search->device.DevInst, 0) == CR_SUCCESS &&
           status & DN_HAS_PROBLEM;
}

// Qualcomm's NPU is no PCI device. This is the one of Snapdragon X.
static bool is_hexagon(const char *id) {
    return ascii_starts_with(slice_of(id), "ACPI\\QCOM0D0A") ||
           ascii_starts_with(slice_of(id), "ACPI\\VEN_QCOM&DEV_0D0A");
}

// Returns false if the device is no NPU.
static bool describe(Search *search, Npu *npu) {
    const char *id = instance_id(search), *pci_id = pci_id_of(search, id);
    const NpuProduct *product = npu_product(pci_id);
    const char *name = product ? product->name : is_hexagon(id) ? "Qualcomm Hexagon NPU" : NULL;
    if (!name && !IsEqualGUID(&search->device.ClassGuid, &accelerator_class)) return false;
    *npu = (Npu){
        .name = name ? name : property(search, SPDRP_DEVICEDESC),
        .pci_id = pci_id,
        .driver = property(search, SPDRP_SERVICE),
        .driver_version = driver_version(search),
        .firmware = "",
        .device_file = "",
        .state = has_problem(search) ? NPU_STOPPED : NPU_USABLE,
        .maker = maker_of(id),
    };
    if (!*npu->driver && !*npu->driver_version) {
        npu->state = NPU_NO_DRIVER;
        npu->driver = makers[npu->maker].driver;
    }
    return true;
}

bool npu_find_all(Arena *arena, const char *root, Npu **first, Error *error) {
    (void)root;
    *first = NULL;
    Search search = {
        .files = {.arena = arena, .root = ""},
        .set = SetupDiGetClassDevsW(NULL, NULL, NULL, DIGCF_ALLCLASSES | DIGCF_PRESENT),
        .device.cbSize = sizeof search.device,
    };
    if (search.set == INVALID_HANDLE_VALUE) return true;
    for (DWORD i = 0; SetupDiEnumDeviceInfo(search.set, i, &search.device); i++) {
        Npu npu;
        if (!describe(&search, &npu)) continue;
        *first = ARENA_NEW(arena, Npu, 1);
        search.files.failed |= !*first;
        if (!*first) break;
        **first = npu;
        first = &(*first)->next;
    }
    SetupDiDestroyDeviceInfoList(search.set);
    return !search.files.failed || FAIL_MEMORY(error);
}
