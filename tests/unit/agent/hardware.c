/* Detection, against made-up cgroup trees and a stand-in for NVML. */
#include "agent/hardware/hardware.h"
#include "agent/hardware/cgroup.h"
#include "agent/hardware/gpus.h"
#include "tests/unit/agent/rig.h"
#include "tests/unit/agent/scratch.h"

#include <sched.h>
#include <unistd.h>

#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define UUID_END "00000-0000-0000-0000-000000000000"
#define STATED(number) ((struct maybe_int){true, (int64_t)((number)*AMOUNT_ONE)})

static struct error error;

static const struct node_spec *describe(struct agent_settings settings, const char *library,
                                        const char *visible)
{
    static struct node_spec spec;
    settings.name = "n1";
    struct hardware_sources sources = {scratch_folder(), library, visible, NULL};
    return hardware_describe(&settings, &sources, &rig.arena, &spec, &error) ? &spec : NULL;
}

/* The GPUs' ids, and then their model. */
static const char *gpus(struct agent_settings settings, const char *present, const char *visible)
{
    setenv("FAKE_GPUS", present, 1);
    const struct node_spec *spec = describe(settings, FAKE_NVML, visible);
    if (!spec)
        return error.message;
    struct sentence out = {0};
    const struct device_set *set = devices_find(&spec->devices, RESOURCE_GPU);
    if (set)
        EACH (id, set->ids)
            sentence_add(&out, "%s ", *id);
    const char *model = labels_get(&spec->labels, GPU_MODEL_LABEL);
    return arena_format(&rig.arena, "%s(%s)", out.text, model ? model : "");
}

TEST(version_2_limits_are_the_least_on_the_way_up)
{
    scratch_write("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" V2_MOUNT);
    scratch_write("proc/self/cgroup", "0::/team/job\n");
    scratch_write("sys/fs/cgroup/team/job/cpu.max", "max 100000\n");
    scratch_write("sys/fs/cgroup/team/job/memory.max", "1048576\n");
    scratch_write("sys/fs/cgroup/team/cpu.max", "25000 50000\n");
    scratch_write("sys/fs/cgroup/team/memory.max", "2097152\n");
    scratch_write("sys/fs/cgroup/other/memory.max", "4096\n");
    const struct node_spec *spec = describe((struct agent_settings){0}, "no-such-library", NULL);
    ck_assert_int_eq(resources_get(&spec->capacity, RESOURCE_CPU), AMOUNT_ONE / 2);
    ck_assert_int_eq(resources_get(&spec->capacity, RESOURCE_MEMORY), 1048576);
}

TEST(a_container_finds_its_limits_at_the_top_of_its_mount)
{
    scratch_write("proc/self/mountinfo", V2_MOUNT);
    scratch_write("proc/self/cgroup", "0::/\n");
    scratch_write("sys/fs/cgroup/cpu.max", "150000 100000\n");
    scratch_write("sys/fs/cgroup/memory.max", "max\n");
    struct cgroup_limits limits = cgroup_limits(scratch_folder());
    ck_assert_int_eq(limits.cpus, 3 * AMOUNT_ONE / 2);
    ck_assert_int_eq(limits.memory, INT64_MAX);
}

TEST(version_1_limits_are_found_under_each_controllers_own_mount)
{
    scratch_write("proc/self/mountinfo",
                  "31 24 0:27 /pod\\134x2d1 /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
                  "32 24 0:28 / /cg/the\\040memory ro master:9 - cgroup cgroup rw,memory\n"
                  "33 24 0:29 / /cg/unified ro - cgroup2 cgroup2 rw\n");
    scratch_write("proc/self/cgroup",
                  "5:cpuset:/b\n4:cpu,cpuacct:/pod\\x2d1/a\n3:memory:/a:1\n0::/a\n");
    scratch_write("cg/cpu,cpuacct/a/cpu.cfs_quota_us", "-1\n");
    scratch_write("cg/cpu,cpuacct/a/cpu.cfs_period_us", "100000\n");
    scratch_write("cg/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
    scratch_write("cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    scratch_write("cg/the memory/memory.limit_in_bytes", "9223372036854771712\n");
    scratch_write("cg/the memory/a:1/memory.limit_in_bytes", "8192\n");
    scratch_write("cg/the memory/b/memory.limit_in_bytes", "4096\n");
    struct cgroup_limits limits = cgroup_limits(scratch_folder());
    ck_assert_int_eq(limits.cpus, 3 * AMOUNT_ONE);
    ck_assert_int_eq(limits.memory, 8192);
}

TEST(without_limits_a_node_has_its_affinity_and_all_memory)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof(one), &one), 0);
    const struct node_spec *spec = describe((struct agent_settings){0}, "no-such-library", NULL);
    ck_assert_int_eq(resources_get(&spec->capacity, RESOURCE_CPU), AMOUNT_ONE);
    ck_assert_int_eq(resources_get(&spec->capacity, RESOURCE_MEMORY),
                     sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    ck_assert_uint_eq(spec->capacity.count, 2);
    ck_assert_str_eq(labels_get(&spec->labels, NODE_LABEL), "n1");
}

TEST(stated_amounts_are_believed_even_zero)
{
    struct device_set fpgas = {"fpga", words("x,y")};
    const struct node_spec *spec = describe(
        (struct agent_settings){.cpus = STATED(999), .memory = STATED(0), .devices = {&fpgas, 1}},
        "no-such-library", NULL);
    struct sentence out = {0};
    resources_describe(&spec->capacity, &out);
    ck_assert_str_eq(out.text, "CPU=999,fpga=2");
}

TEST(a_library_without_a_driver_means_no_gpus_and_no_error)
{
    unsetenv("FAKE_GPUS");
    ck_assert_uint_eq(describe((struct agent_settings){0}, FAKE_NVML, "0,1")->devices.count, 0);
}

TEST(visible_devices_are_read_as_cuda_reads_them)
{
    static const struct {
        const char *present, *visible, *offered;
    } cases[] = {
        {"AAA", NULL, "0 1 2 (NVIDIA A100)"},
        {"A-A", NULL, "0 1 (NVIDIA A100)"},
        {"AH", NULL, "0 1 ()"},
        {"AH", "1", "1 (NVIDIA H100)"},
        {"AAA", "", "()"},
        {"AAA", "-1", "()"},
        {"AAA", "NoDevFiles", "()"},
        {"AAA", "2, 0,", "2 0 (NVIDIA A100)"},
        {"AAA", "0,2,-1,1", "0 2 (NVIDIA A100)"},
        {"AAA", "1,7,0", "1 (NVIDIA A100)"},
        {"AAA", "1,01", "()"},
        {"AAA", "1,GPU-ab0", "1 (NVIDIA A100)"},
        {"AHH", "GPU-ab2,GPU-ab100000,0", "GPU-ab2 GPU-ab100000 (NVIDIA H100)"},
        {"AAA", "GPU-ab", "()"},
        {"AAA", "GPU-ab1,GPU-ab10", "()"},
        {"A", "MIG-1234", "MIG-1234 ()"},
        {"", "MIG-1234", "()"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(gpus((struct agent_settings){0}, cases[i].present, cases[i].visible),
                         cases[i].offered);
}

TEST(indices_follow_the_pci_addresses_and_not_nvmls_order)
{
    ck_assert_str_eq(gpus((struct agent_settings){0}, "AAh", "0"), "0 (NVIDIA H100)");
    ck_assert_str_eq(gpus((struct agent_settings){0}, "AAh", "1,2"), "1 2 (NVIDIA A100)");
}

TEST(beside_a_broken_gpu_the_others_go_by_uuid)
{
    ck_assert_str_eq(gpus((struct agent_settings){0}, "A!A", NULL),
                     "GPU-ab0" UUID_END " GPU-ab2" UUID_END " (NVIDIA A100)");
}

TEST(each_slice_of_a_split_gpu_is_offered_as_one)
{
    struct agent_settings detected = {0};
    ck_assert_str_eq(gpus(detected, "AM", NULL), "GPU-ab0" UUID_END " MIG-0 MIG-2 ()");
    ck_assert_str_eq(gpus(detected, "AM", "1"), "MIG-0 MIG-2 ()");
    ck_assert_str_eq(gpus(detected, "AM", "MIG-2,GPU-ab1"), "MIG-2 MIG-0 ()");
    ck_assert_str_eq(gpus(detected, "AM", "GPU-ab0"), "GPU-ab0 (NVIDIA A100)");
    ck_assert_str_eq(gpus((struct agent_settings){.gpus = STATED(2)}, "M", NULL), "MIG-0 MIG-2 ()");
}

TEST(stated_gpus_are_the_first_visible_ones)
{
    struct agent_settings two = {.gpus = STATED(2)};
    ck_assert_str_eq(gpus(two, "", NULL), "0 1 ()");
    ck_assert_str_eq(gpus(two, "", "5,3,1"), "5 3 ()");
    ck_assert_str_eq(gpus(two, "AHH", "2,1,0"), "2 1 (NVIDIA H100)");
    ck_assert_str_eq(gpus((struct agent_settings){.gpus = STATED(0)}, "AA", NULL), "()");
    assert_contains(gpus(two, "AAA", "1"), "CUDA_VISIBLE_DEVICES='1' shows 1");
    two.devices = (struct device_set_list){&(struct device_set){"GPU", words("2")}, 1};
    two.gpus.set = false;
    ck_assert_str_eq(gpus(two, "AAH", NULL), "2 (NVIDIA H100)");
}

static const char *uuids(struct agent_settings settings, const char *present, const char *visible)
{
    setenv("FAKE_GPUS", present, 1);
    const struct node_spec *spec = describe(settings, FAKE_NVML, visible);
    struct sentence out = {0};
    EACH (uuid, spec->gpu_uuids)
        sentence_add(&out, "[%.7s]", *uuid);
    return arena_format(&rig.arena, "%s", out.text);
}

TEST(a_gpu_has_one_uuid_whatever_its_id)
{
    struct agent_settings detected = {0};
    struct agent_settings two = {.gpus = STATED(2)};
    ck_assert_str_eq(uuids(detected, "AAA", NULL), "[GPU-ab0][GPU-ab1][GPU-ab2]");
    ck_assert_str_eq(uuids(detected, "A!A", NULL), "[GPU-ab0][GPU-ab2]");
    ck_assert_str_eq(uuids(detected, "AAh", "0,1"), "[GPU-ab2][GPU-ab0]");
    ck_assert_str_eq(uuids(detected, "M", NULL), "[MIG-0][MIG-2]");
    ck_assert_str_eq(uuids(two, "A", NULL), "[GPU-ab0][]");
    ck_assert_str_eq(uuids(two, "", NULL), "");
}

TEST(a_model_has_rays_accelerator_type)
{
    static const char *const cases[][2] = {
        {"NVIDIA H100 80GB HBM3", "H100"},
        {"NVIDIA A100-SXM4-40GB", "A100"},
        {"Tesla T4", "T4"},
        {"NVIDIA L40S", "L40S"},
        {"NVIDIA RTX A6000", "RTX-A6000"},
        {"NVIDIA GeForce RTX 4090", "GeForce-RTX-4090"},
        {"Device", "Device"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(gpus_accelerator_type(cases[i][0], &rig.arena), cases[i][1]);
}

TEST(a_listing_that_hangs_is_given_up)
{
    scratch_write("1", "hang");
    setenv("FAKE_GPUS", "HH", 1);
    setenv("FAKE_GPU_FOLDER", scratch_folder(), 1);
    static struct arena arena;
    struct gpu_list present;
    ck_assert(!nvml_list(FAKE_NVML, 1, &arena, &present, &error));
    assert_contains(error.message, "NVML has not answered for 1 s");
}
