/* The variables that the core gives a rank. */
#include "tests/unit/agent/rig.h"

/* The variable's value in the nth rank that was started, or "unset". */
static const char *value(uint32_t nth, const char *name)
{
    const char *found = NULL;
    size_t length = strlen(name);
    EACH (variable, rig.ranks.items[nth].environment) {
        if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=') {
            ck_assert_msg(!found, "%s is set twice", name);
            found = *variable + length + 1;
        }
    }
    return found ? found : "unset";
}

TEST(a_rank_is_told_where_it_stands)
{
    rig_start();
    rig_reserve(6, "CPU=3", "");
    rig_command(lease(5, 6, "CPU=2.5", ""));
    rig_command(lease(2, 6, "CPU=0.5", ""));
    rig_command(start());
    struct text_list expected = words(
        "RANK=5,WORLD_SIZE=8,LOCAL_RANK=1,LOCAL_WORLD_SIZE=2,GROUP_RANK=1,NODE_RANK=1,"
        "GROUP_WORLD_SIZE=3,MASTER_ADDR=10.0.0.9,MASTER_PORT=20001,GLOO_SOCKET_IFNAME=eth1,"
        "CUDA_VISIBLE_DEVICES=,CUDA_DEVICE_ORDER=PCI_BUS_ID,OMP_NUM_THREADS=2,GANGWAY_NODE=n1,"
        "GANGWAY_BUNDLE_INDEX=6,GANGWAY_ATTEMPT=2,GANGWAY_ADDRESS=head:6479,"
        "GANGWAY_TOKEN_FILE=/home/token");
    EACH (pair, expected) {
        size_t length = strcspn(*pair, "=");
        ck_assert_str_eq(value(1, arena_copy(&rig.arena, *pair, length)), *pair + length + 1);
    }
    ck_assert(strcmp(value(1, "GANGWAY_JOB_ID"), id_text(RIG_JOB).text) == 0);
    ck_assert(strcmp(value(1, "GANGWAY_GROUP_ID"), id_text(RIG_GROUP).text) == 0);
    ck_assert_str_eq(value(0, "LOCAL_RANK"), "0");
    ck_assert_str_eq(value(0, "OMP_NUM_THREADS"), "1");
}

TEST_REPEATED(a_rank_sees_its_own_gpus_or_its_peers_in_local_rank_order, 2)
{
    rig_start();
    rig_reserve(0, "GPU=2", "0,1");
    rig_command(lease(2, 0, "GPU=0.5", "0"));
    rig_command(lease(1, 0, "GPU=0.5", "0"));
    rig_command(lease(0, 0, "GPU=1", "1"));
    struct command command = start();
    command.start.launch.gpu_visibility = _i ? GPU_VISIBILITY_PEERS : GPU_VISIBILITY_OWN;
    rig_command(command);
    ck_assert_str_eq(value(0, "CUDA_VISIBLE_DEVICES"), _i ? "7,4" : "7");
    ck_assert_str_eq(value(2, "CUDA_VISIBLE_DEVICES"), _i ? "7,4" : "4");
    ck_assert_str_eq(value(2, "GANGWAY_DEVICES_GPU"), "4");
}

static void run_with(const char *caller, const char *node, const char *job)
{
    rig_boot((struct agent_options){.environment = words(node)});
    rig_turn();
    rig_welcome();
    rig_reserve(0, "CPU=2", "");
    rig_command(lease(0, 0, "CPU=2", ""));
    struct command command = start();
    command.start.launch.environment = words(caller);
    command.start.launch.overrides = words(job);
    command.start.launch.directory = "/data";
    rig_command(command);
}

TEST(the_layers_override_each_other_in_order)
{
    run_with("A=caller,AB=caller,B=caller,C=caller,RANK=9,OMP_NUM_THREADS=5,PWD=/home,"
             "GANGWAY_DEVICES_GPU=3",
             "B=node,C=node,GLOO_SOCKET_IFNAME=ib0", "C=job=1,MASTER_PORT=1");
    ck_assert_str_eq(value(0, "A"), "caller");
    ck_assert_str_eq(value(0, "AB"), "caller");
    ck_assert_str_eq(value(0, "B"), "node");
    ck_assert_str_eq(value(0, "C"), "job=1");
    ck_assert_str_eq(value(0, "RANK"), "0");
    ck_assert_str_eq(value(0, "OMP_NUM_THREADS"), "5");
    ck_assert_str_eq(value(0, "GLOO_SOCKET_IFNAME"), "ib0");
    ck_assert_str_eq(value(0, "MASTER_PORT"), "1");
    ck_assert_str_eq(value(0, "PWD"), "/data");
    ck_assert_str_eq(value(0, "GANGWAY_DEVICES_GPU"), "unset");
}

TEST(the_token_reaches_no_rank_by_any_layer_or_name)
{
    run_with("GANGWAY_TOKEN=a,COPY=x" RIG_TOKEN, "GANGWAY_TOKEN=b", "GANGWAY_TOKEN=c");
    ck_assert_str_eq(value(0, "GANGWAY_TOKEN"), "unset");
    ck_assert_str_eq(value(0, "COPY"), "unset");
}
