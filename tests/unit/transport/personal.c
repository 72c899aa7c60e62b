/* Personal tokens: what they prove, and what cannot be done with one. */
#include "protocol/users.h"
#include "tests/unit/transport/rig.h"

static const struct principal ALICE = {PRINCIPAL_USER, {{0xa1, 0x1c, 0xe0}}};
static struct arena arena;

static const char *issue(const char *cluster_token, struct principal principal)
{
    const char *token = credentials_issue(credentials_of(cluster_token), principal, &arena, NULL);
    ck_assert(token && token_is_personal(token) && strlen(token) <= MAX_TOKEN_BYTES);
    return token;
}

static void expect_refused(const struct host *host, const char *token)
{
    struct guest guest;
    guest_open(&guest, "127.0.0.1", server_port(host->server), token, CHANNEL_REQUESTS);
    RUN_UNTIL(guest.ups || guest.why.code == ERROR_TOKEN);
    ck_assert_int_eq(guest.ups, 0);
}

TEST(the_server_learns_from_the_connection_whose_token_it_is)
{
    static struct host host;
    struct guest guest;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    guest_open(&guest, "127.0.0.1", server_port(host.server), issue(TOKEN, ALICE),
               CHANNEL_REQUESTS);
    link_prefer_local(guest.link);
    RUN_UNTIL(guest.ups);
    ck_assert_str_ne(guest.ends.remote, ""); /* the local socket is not for it */
    link_send(guest.link, bytes_of("hello"));
    RUN_UNTIL(host.requests);
    ck_assert(host.principal.kind == PRINCIPAL_USER && id_equal(host.principal.id, ALICE.id));
}

TEST(a_personal_token_cannot_serve_as_the_coordinator)
{
    static struct host host;
    host.token = issue(TOKEN, ALICE);
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    expect_refused(&host, TOKEN);
}

TEST(a_personal_token_of_another_cluster_is_refused)
{
    static struct host host;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    expect_refused(&host, issue("the token of another cluster", ALICE));
}

TEST(a_users_key_cannot_certify_another)
{
    static struct host host;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    struct credentials *alice = credentials_derive(issue(TOKEN, ALICE), NULL);
    const char *forged =
        credentials_issue(alice, (struct principal){PRINCIPAL_USER, {{0xb0}}}, &arena, NULL);
    credentials_free(alice);
    ck_assert_ptr_nonnull(forged);
    expect_refused(&host, forged);
}

static bool admits_nobody(void *context, struct principal principal)
{
    (void)context, (void)principal;
    return false;
}

TEST(a_review_ends_personal_subscriptions_and_no_others)
{
    static struct host host;
    struct guest personal;
    struct guest node;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    guest_connect(&node, &host, CHANNEL_EVENTS);
    guest_open(&personal, "127.0.0.1", server_port(host.server), issue(TOKEN, ALICE),
               CHANNEL_EVENTS);
    RUN_UNTIL(personal.ups);
    for (; !personal.downs; turn())
        server_review_subscribers(host.server, admits_nobody);
    server_publish(host.server, CHANNEL_EVENTS, bytes_of("news"));
    RUN_UNTIL(node.messages);
    ck_assert_int_eq(node.downs, 0);
}

TEST(a_token_is_the_same_each_time_and_differs_by_holder)
{
    ck_assert_str_eq(issue(TOKEN, ALICE), issue(TOKEN, ALICE));
    ck_assert_str_ne(issue(TOKEN, ALICE),
                     issue(TOKEN, (struct principal){PRINCIPAL_JOB, ALICE.id}));
}

TEST(a_token_that_is_cut_short_is_called_damaged)
{
    const char *whole = issue(TOKEN, ALICE);
    for (size_t length = (size_t)(strchr(whole, '.') + 1 - whole); whole[length]; length++) {
        struct error error;
        struct credentials *cut = credentials_derive(arena_copy(&arena, whole, length), &error);
        ck_assert(!cut || !credentials_certify(cut, &error));
        assert_contains(error.message, "damaged");
        credentials_free(cut);
    }
}
