/* What-ifs change what placement sees, and never a ledger. */
#include "coordinator/placement/what_if.h"
#include "tests/unit/placement/cluster.h"
#include "tests/unit/test.h"

static bool fits(struct cluster *cluster, const char *bundles)
{
    struct placement_request request = make_request(cluster, STRATEGY_PACK, bundles);
    return placement_find(cluster->fleet, &request, &cluster->arena).outcome == PLACEMENT_FOUND;
}

TEST(room_that_is_assumed_free_is_offered_and_stays_taken_in_the_books)
{
    struct cluster cluster;
    cluster_open(&cluster);
    struct host *host = add_host(&cluster, "GPU=2", "");
    struct index_list picks = use_host(&cluster, host, "GPU=2");
    struct what_if gone = {0};
    what_if_give(&gone, host, parse_resources(&cluster, "GPU=2"), &picks);
    ck_assert(fits(&cluster, "GPU=2"));
    ck_assert_int_eq(ledger_account(&host->ledger, "GPU")->free, 0);
    what_if_end(&gone);
    ck_assert(!fits(&cluster, "GPU=1"));
    cluster_close(&cluster);
}

TEST(real_changes_show_through_what_ifs_that_end_in_any_order)
{
    struct cluster cluster;
    cluster_open(&cluster);
    struct host *host = add_host(&cluster, "CPU=8", "");
    struct index_list no_picks = {0};
    struct what_if claim = {0};
    struct what_if closed = {0};
    what_if_take(&claim, host, parse_resources(&cluster, "CPU=4"), &no_picks);
    use_host(&cluster, host, "CPU=2");
    ck_assert(fits(&cluster, "CPU=2") && !fits(&cluster, "CPU=3"));
    what_if_set_open(&closed, host, false);
    what_if_end(&claim);
    ck_assert(host->open && !fits(&cluster, "CPU=1"));
    what_if_end(&closed);
    ck_assert(fits(&cluster, "CPU=6") && !fits(&cluster, "CPU=7"));
    cluster_close(&cluster);
}
