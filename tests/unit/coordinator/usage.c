/* Measured use, from the agents' cores to what clients are shown. */
#include "agent/core/memory_rule.h"
#include "tests/unit/coordinator/fixture.h"

static void measure(const char *name, uint32_t number, struct rank_usage usage)
{
    const struct process *process = rank(name, number);
    agent_rank_measured(process->machine->agent, process->key, 100 + number, &usage);
}

static const struct top_page *top_after(struct page_cursor after)
{
    return &fetch((struct operation){OPERATION_TOP, .top = {.after = after}})->top;
}

TEST(figures_cause_no_write_and_come_back_after_a_restart)
{
    begin();
    add_node("n1", "CPU=4");
    submit("train", "CPU=1");
    pass(5 * SECOND_MS);
    ck_assert_ptr_null(job("train")->ranks.items[0].usage);
    uint64_t transactions = world.disk.transactions;
    for (int64_t memory = 1; memory <= 20; memory++) {
        measure("train", 0, (struct rank_usage){.memory = memory});
        pass(5 * SECOND_MS);
        ck_assert_int_eq(job("train")->ranks.items[0].usage->memory, memory);
    }
    ck_assert_uint_eq(world.disk.transactions, transactions);
    restart_head();
    pass(5 * SECOND_MS);
    ck_assert_int_eq(job("train")->ranks.items[0].usage->memory, 20);
}

TEST(top_sums_a_jobs_ranks_and_counts_its_idle_gpus)
{
    begin();
    add_nodes(2, "CPU=4,GPU=2");
    submit("train", "CPU=1,GPU=2", .ranks = 2);
    measure("train", 0, (struct rank_usage){.memory = 10, .gpu_utilization = {true, 90}});
    measure("train", 1,
            (struct rank_usage){.memory = 20, .gpu_utilization = {true, 50}, .idle_gpus = 1});
    pass(SECOND_MS);
    const struct top_page *page = top_after((struct page_cursor){0});
    ck_assert_uint_eq(page->items.count, 1);
    const struct top_row *row = &page->items.items[0];
    ck_assert_str_eq(resources_text(&row->reserved), "CPU=2,GPU=4");
    ck_assert_double_eq(row->idle_gpus, 1);
    ck_assert_int_eq(row->usage->memory, 30);
    ck_assert_int_eq(row->usage->gpu_utilization.value, 70);
    ck_assert(!row->usage->gpu_memory.set);
}

TEST(the_pages_of_top_hold_each_job_and_idle_group_once)
{
    enum {
        EACH_KIND = 1100,
    };
    begin();
    add_node("n1", "CPU=2,GPU=2");
    fixture.stepping = true;
    for (int i = 0; i < EACH_KIND; i++) {
        submit(text("job%d", i), "CPU=0.001");
        create(text("group%d", i), "GPU=0.001");
    }
    fixture.stepping = false;
    pass(5 * SECOND_MS);
    int jobs = 0;
    int groups = 0;
    struct page_cursor after = {0};
    do {
        const struct top_page *page = top_after(after);
        EACH (row, page->items)
            ck_assert_str_eq(row->name,
                             row->ranks ? text("job%d", jobs++) : text("group%d", groups++));
        after = page->next;
    } while (after.serial);
    ck_assert_int_eq(jobs, EACH_KIND);
    ck_assert_int_eq(groups, EACH_KIND);
}

TEST(a_kill_for_memory_is_the_reason_though_a_peer_failed_first_and_blames_no_node)
{
    begin();
    add_nodes(2, "CPU=1,memory=4G");
    submit("train", "CPU=1,memory=1G", .ranks = 2);
    struct process *hog = rank("train", 1);
    agent_rank_killed(hog->machine->agent, hog->key,
                      &(struct rank_kill){KILLED_FOR_NODE, INT64_C(5) << 30, INT64_C(4) << 30});
    hog->machine->stubborn = true;
    process_exit(rank("train", 0), 1, "connection reset");
    settle();
    process_exit(hog, 137, "");
    settle();
    expect_job("train", "FAILED 137");
    assert_contains(job("train")->reason, "killed for memory: it reserved 1G and used 5G");
    ck_assert(!node("n1")->blame && !node("n2")->blame);
}
