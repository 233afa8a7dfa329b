// Wine lists the devices that the registry has, so these tests give it a registry of their own.
// Windows itself asks its kernel, and there they are skipped.
#include "os/npu.h"

#include "os/wide_windows.h"

#include <stdio.h>

#include "harness.h"

#define ACCELERATORS "{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}"
#define UNKNOWN "{4d36e97e-e325-11ce-bfc1-08002be10318}"
#define DISPLAYS "{4d36e968-e325-11ce-bfc1-08002be10318}"
#define DEVICES "System\\CurrentControlSet\\Enum\\"
#define DRIVERS "System\\CurrentControlSet\\Control\\Class\\"

typedef struct {
    char name[64];
    HKEY key;
    Arena arena;
} Registry;

static int open_registry(void **state) {
    static Registry registry;
    *state = &registry;
    snprintf(registry.name, sizeof registry.name, "Software\\belay-test-%lu",
             GetCurrentProcessId());
    return RegCreateKeyA(HKEY_CURRENT_USER, registry.name, &registry.key);
}

static int close_registry(void **state) {
    Registry *registry = *state;
    RegCloseKey(registry->key);
    arena_free(&registry->arena);
    return RegDeleteTreeA(HKEY_CURRENT_USER, registry->name);
}

static void set(Registry *registry, const char *key, const char *name, const char *value) {
    assert_int_equal(
        RegSetKeyValueA(registry->key, key, name, REG_SZ, value, (DWORD)strlen(value) + 1), 0);
}

static Npu *find(Registry *registry) {
    if (!GetProcAddress(GetModuleHandleA("ntdll"), "wine_get_version")) skip();
    Npu *first;
    Error error;
    RegOverridePredefKey(HKEY_LOCAL_MACHINE, registry->key);
    bool ok = npu_find_all(&registry->arena, "", &first, &error);
    RegOverridePredefKey(HKEY_LOCAL_MACHINE, NULL);
    assert_true(ok);
    return first;
}

static void an_npu_with_its_driver_and_not_the_gpu(void **state) {
    const char *device = DEVICES "PCI\\VEN_1022&DEV_17F0&SUBSYS_0F3C1043&REV_10\\4&1&0&0142";
    set(*state, device, "ClassGUID", ACCELERATORS);
    set(*state, device, "Service", "IpuMcdmDriver");
    set(*state, device, "Driver", ACCELERATORS "\\0000");
    set(*state, DRIVERS ACCELERATORS "\\0000", "DriverVersion", "32.0.203.311");
    set(*state, DEVICES "PCI\\VEN_1022&DEV_150E\\1", "ClassGUID", DISPLAYS);
    const Npu *npu = find(*state);
    assert_true(npu && !npu->next && npu->state == NPU_USABLE && npu->maker == NPU_MAKER_AMD);
    assert_string_equal(npu->name, "AMD XDNA 2 NPU");
    assert_string_equal(npu->pci_id, "1022:17F0");
    assert_string_equal(npu->driver, "IpuMcdmDriver");
    assert_string_equal(npu->driver_version, "32.0.203.311");
}

static void known_npus_without_a_driver(void **state) {
    set(*state, DEVICES "ACPI\\QCOM0D0A\\2&DABA3FF&0", "ClassGUID", UNKNOWN);
    set(*state, DEVICES "PCI\\VEN_8086&DEV_643E\\3", "ClassGUID", UNKNOWN);
    const Npu *npu = find(*state);
    assert_true(npu && npu->state == NPU_NO_DRIVER && npu->maker == NPU_MAKER_QUALCOMM);
    assert_string_equal(npu->pci_id, "");
    npu = npu->next;
    assert_true(npu && !npu->next && npu->state == NPU_NO_DRIVER);
    assert_string_equal(npu->driver, "Intel's NPU driver");
}

static void a_newer_chip_is_found_by_its_class(void **state) {
    const char *device = DEVICES "ACPI\\QCOM9999\\0";
    set(*state, device, "ClassGUID", ACCELERATORS);
    set(*state, device, "Service", "mcdm");
    set(*state, device, "DeviceDesc", "Hexagon™ NPU");
    const Npu *npu = find(*state);
    assert_true(npu && npu->state == NPU_USABLE && npu->maker == NPU_MAKER_QUALCOMM);
    assert_string_equal(npu->name, "Hexagon™ NPU");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_npu_with_its_driver_and_not_the_gpu, open_registry,
                                        close_registry),
        cmocka_unit_test_setup_teardown(known_npus_without_a_driver, open_registry, close_registry),
        cmocka_unit_test_setup_teardown(a_newer_chip_is_found_by_its_class, open_registry,
                                        close_registry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
