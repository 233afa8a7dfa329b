// Probing, on stand-in trees laid out as Linux lays out /sys, /dev and /proc.
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"
#include "os/cpu.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/machine.h"
#include "os/npu.h"
#include "os/path.h"

typedef struct {
    Arena arena;
    char root[32];
    Error error;
} Tree;

#define TREE_TEST(name)                \
    static void name##_on(Tree *tree); \
    static void name(void **state) {   \
        name##_on(*state);             \
    }                                  \
    static void name##_on(Tree *tree)

static int plant(void **state) {
    Tree *tree = malloc(sizeof *tree);
    *state = tree;
    if (!tree) return -1;
    *tree = (Tree){.root = "/tmp/belay-tree-XXXXXX"};
    return mkdtemp(tree->root) ? chmod(tree->root, 0755) : -1;
}

static int fell(void **state) {
    Tree *tree = *state;
    bool ok = folder_delete(tree->root, &tree->error);
    arena_free(&tree->arena);
    free(tree);
    return ok ? 0 : -1;
}

// Returns the file's whole path.
static const char *put(Tree *tree, const char *path, const char *content) {
    const char *file = path_format(&tree->arena, &tree->error, "%s%s", tree->root, path);
    const char *folder =
        path_format(&tree->arena, &tree->error, "%.*s", (int)(path_name(file) - file - 1), file);
    assert_true(folder_create(folder, &tree->error));
    assert_true(file_replace(file, slice_of(content), &tree->error));
    return file;
}

static const Npu *find(Tree *tree) {
    Npu *first;
    assert_true(npu_find_all(&tree->arena, tree->root, &first, &tree->error));
    return first;
}

static const Npu *find_one(Tree *tree, const char *name, const char *driver, NpuState state) {
    const Npu *npu = find(tree);
    assert_non_null(npu);
    assert_null(npu->next);
    assert_string_equal(npu->name, name);
    assert_string_equal(npu->driver, driver);
    assert_int_equal(npu->state, state);
    return npu;
}

TREE_TEST(other_devices_are_no_npus) {
    assert_null(find(tree));
    // Intel gave a network card the device id that AMD gave its first NPU.
    put(tree, "/sys/bus/pci/devices/0000:00:19.0/uevent", "DRIVER=e1000e\nPCI_ID=8086:1502\n");
    put(tree, "/sys/bus/pci/devices/0000:00:1a.0/uevent", "PCI_ID");
    put(tree, "/sys/class/remoteproc/remoteproc0/name", "adsp\n");
    put(tree, "/sys/class/misc/fastrpc-adsp/dev", "10:121\n");
    put(tree, "/sys/class/accel", "not a folder");
    assert_null(find(tree));
}

#define XDNA2 "PCI_CLASS=118000\nPCI_ID=1022:17F0\nPCI_SUBSYS_ID=1022:0000\n"

TREE_TEST(an_xdna_from_no_driver_to_usable) {
    put(tree, "/sys/bus/pci/devices/0000:c5:00.1/uevent", XDNA2);
    find_one(tree, "AMD XDNA 2 NPU", "amdxdna", NPU_NO_DRIVER);

    put(tree, "/sys/bus/pci/devices/0000:c5:00.1/accel/accel0/dev", "261:0\n");
    put(tree, "/sys/class/accel/accel0/device/uevent", "DRIVER=amdxdna\n" XDNA2);
    put(tree, "/sys/class/accel/accel0/device/fw_version", "1.1.2.64\n");
    put(tree, "/sys/module/amdxdna/version", "2.21.0\n");
    find_one(tree, "AMD XDNA 2 NPU", "amdxdna", NPU_NO_DEVICE_FILE);

    put(tree, "/dev/accel/accel0", "");
    const Npu *npu = find_one(tree, "AMD XDNA 2 NPU", "amdxdna", NPU_USABLE);
    assert_string_equal(npu->pci_id, "1022:17F0");
    assert_string_equal(npu->driver_version, "2.21.0");
    assert_string_equal(npu->firmware, "1.1.2.64");
    assert_string_equal(npu->device_file, "/dev/accel/accel0");
}

TREE_TEST(a_device_that_the_user_may_not_write) {
    put(tree, "/sys/class/accel/accel0/device/uevent", "DRIVER=intel_vpu\nPCI_ID=8086:643E\n");
    assert_int_equal(chmod(put(tree, "/dev/accel/accel0", ""), 0444), 0);
    const uid_t user = geteuid(), nobody = 65534;
    if (user == 0 && seteuid(nobody) != 0) skip(); // root may write anything
    const Npu *npu = find(tree);
    assert_int_equal(seteuid(user), 0);
    assert_non_null(npu);
    assert_string_equal(npu->name, "Intel NPU (Lunar Lake)");
    assert_int_equal(npu->state, NPU_NO_PERMISSION);
}

TREE_TEST(an_unknown_accelerator_is_listed_beside_a_known_one) {
    put(tree, "/sys/class/accel/accel3/device/uevent", "DRIVER=rocket\n");
    put(tree, "/dev/accel/accel3", "");
    find_one(tree, "accelerator", "rocket", NPU_USABLE);
    put(tree, "/sys/bus/pci/devices/0000:00:0b.0/uevent", "DRIVER=vfio-pci\nPCI_ID=8086:7D1D\n");
    const Npu *second = find(tree)->next;
    assert_non_null(second);
    assert_string_equal(second->driver, "intel_vpu");
    assert_int_equal(second->state, NPU_NO_DRIVER);
}

TREE_TEST(a_hexagon_from_no_driver_to_usable) {
    put(tree, "/sys/class/remoteproc/remoteproc1/name", "cdsp\n");
    find_one(tree, "Qualcomm Hexagon NPU", "fastrpc", NPU_NO_DRIVER);
    put(tree, "/sys/class/misc/fastrpc-cdsp/dev", "10:122\n");
    put(tree, "/sys/class/misc/fastrpc-cdsp-secure/dev", "10:123\n");
    put(tree, "/dev/fastrpc-cdsp", "");
    find_one(tree, "Qualcomm Hexagon NPU", "fastrpc", NPU_USABLE);
}

static Machine describe(Tree *tree) {
    Machine machine;
    assert_true(machine_describe(&tree->arena, tree->root, &machine, &tree->error));
    return machine;
}

TREE_TEST(the_cpu_memory_and_system) {
    assert_true(describe(tree).memory > 0);
    put(tree, "/etc/os-release", "NAME=Other\nPRETTY_NAME=\"Some OS 4\"\n");
    put(tree, "/proc/meminfo", "MemTotal:   2048 kB\nMemFree:   1 kB\nMemAvailable:   512 kB\n");
    put(tree, "/proc/cpuinfo",
        "model\t\t: 7\nmodel name\t: Chip: the first\nvmx flags\t: fma\n"
        "flags\t\t: avx2 fma4 avx512_vnni\n\nmodel name\t: Another\n");
    Machine machine = describe(tree);
    assert_true(slice_starts_with(slice_of(machine.system), slice_of("Some OS 4, ")));
    assert_string_equal(machine.cpu, "Chip: the first");
    assert_string_equal(machine.instruction_sets, "avx2 avx512_vnni");
    assert_int_equal(machine.memory, 2 << 20);
    assert_int_equal(machine.available_memory, 512 << 10);
    put(tree, "/proc/cpuinfo", "Features\t: fp asimd asimddp sve2 i8mm\n");
    assert_string_equal(describe(tree).instruction_sets, "asimd asimddp i8mm");
}

#define ON_A_TREE(name) cmocka_unit_test_setup_teardown(name, plant, fell)

// Adds cores of `threads` threads each, numbered from `*cpu` on.
static void add_cores(Tree *tree, int *cpu, int count, int threads, bool has_third_level) {
    for (int first = *cpu, end = first + count * threads; *cpu < end; ++*cpu) {
        char path[96], core[16];
        snprintf(core, sizeof core, "%d\n", *cpu - (*cpu - first) % threads);
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                 *cpu);
        put(tree, path, core);
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/cache/index3/level", *cpu);
        if (has_third_level) put(tree, path, "3\n");
    }
}

static unsigned threads_for(const Tree *tree) {
    return cpu_threads_for(cpu_cores(tree->root));
}

TREE_TEST(threads_suit_the_kinds_of_core) {
    int cpu = 0;
    assert_int_equal(threads_for(tree), 1);
    add_cores(tree, &cpu, 2, 1, false); // no core has the cache, as on Snapdragon X
    assert_int_equal(threads_for(tree), 2);
    add_cores(tree, &cpu, 2, 2, true); // half have it, as on Lunar Lake
    assert_int_equal(threads_for(tree), 4);
    add_cores(tree, &cpu, 4, 2, true); // Meteor Lake: 6 with two threads, 8 without, 2 outlying
    add_cores(tree, &cpu, 8, 1, true);
    assert_int_equal(threads_for(tree), 14);
    put(tree, "/sys/fs/cgroup/cpu.max", "max 100000\n");
    assert_int_equal(threads_for(tree), 14);
    put(tree, "/sys/fs/cgroup/cpu.max", "300000 100000\n");
    assert_int_equal(threads_for(tree), 3);
}

int main(void) {
    umask(022);
    const struct CMUnitTest tests[] = {
        ON_A_TREE(threads_suit_the_kinds_of_core),
        ON_A_TREE(other_devices_are_no_npus),
        ON_A_TREE(an_xdna_from_no_driver_to_usable),
        ON_A_TREE(a_device_that_the_user_may_not_write),
        ON_A_TREE(an_unknown_accelerator_is_listed_beside_a_known_one),
        ON_A_TREE(a_hexagon_from_no_driver_to_usable),
        ON_A_TREE(the_cpu_memory_and_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
