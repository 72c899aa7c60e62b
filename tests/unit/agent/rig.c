#include "tests/unit/agent/rig.h"

struct rig rig;

struct id id_of(uint8_t number)
{
    return (struct id){{number}};
}

static void *keep(const struct schema *schema, const void *value)
{
    void *block = arena_allocate(&rig.arena, schema_clone_size(schema, value), 1);
    return schema_clone_into(schema, value, block);
}

struct text_list words(const char *text)
{
    struct text_list list = {ARENA_NEW(&rig.arena, const char *, strlen(text)), 0};
    char *rest = *text ? arena_copy(&rig.arena, text, strlen(text)) : NULL;
    for (char *word; (word = strsep(&rest, ","));)
        list.items[list.count++] = word;
    return list;
}

static struct resource_list resources_of(const char *text)
{
    struct text_list pairs = words(text);
    struct resource_list list = {ARENA_NEW(&rig.arena, struct resource, pairs.count), 0};
    EACH (pair, pairs) {
        size_t length = strcspn(*pair, "=");
        struct resource *resource = &list.items[list.count++];
        resource->name = arena_copy(&rig.arena, *pair, length);
        ck_assert(amount_from_number(resource->name, strtod(*pair + length + 1, NULL),
                                     &resource->amount, NULL));
    }
    return list;
}

static struct index_list picks_of(const char *text)
{
    struct text_list numbers = words(text);
    struct index_list list = {ARENA_NEW(&rig.arena, uint32_t, numbers.count), 0};
    EACH (number, numbers)
        list.items[list.count++] = (uint32_t)strtoul(*number, NULL, 10);
    return list;
}

static void on_send(void *context, struct bytes bytes)
{
    (void)context;
    ck_assert_msg(rig.sent.body.kind == MESSAGE_NONE, "two messages in one turn");
    ck_assert(message_decode(bytes, &rig.arena, &rig.sent, NULL));
    if (rig.sent.body.kind == MESSAGE_AGENT_POLL)
        rig.poll = rig.sent.body.agent_poll;
    if (rig.sent.body.kind == MESSAGE_JOIN)
        rig.session = rig.sent.body.join.session;
}

static struct id on_new_id(void *context)
{
    (void)context;
    return id_of(++rig.ids_made);
}

static bool on_save(void *context, const struct node_identity *identity, struct error *error)
{
    (void)context;
    if (rig.disk_full) {
        error_set(error, ERROR_FAILED, "the disk is full");
        return false;
    }
    rig.saved = *(struct node_identity *)keep(&node_identity_schema, identity);
    return true;
}

static bool on_start(void *context, const struct rank_start *start, struct error *error)
{
    (void)context;
    if (rig.cannot_start) {
        error_set(error, ERROR_FAILED, "too many processes");
        return false;
    }
    const struct launch *kept =
        keep(&launch_schema, &(struct launch){.environment = start->environment});
    VECTOR_PUSH(rig.ranks, (struct rig_rank){.key = start->key,
                                             .environment = kept->environment,
                                             .fence_us = start->fence_us,
                                             .saved_mark = rig.saved.seen});
    return true;
}

static void on_stop(void *context, struct rank_key key, bool at_once)
{
    (void)context;
    EACH (rank, rig.ranks) {
        if (rank->key.rank == key.rank) {
            rank->stops++;
            rank->at_once = at_once;
        }
    }
}

static void on_signal(void *context, struct rank_key key, int number)
{
    (void)context, (void)number;
    EACH (rank, rig.ranks)
        rank->signals += rank->key.rank == key.rank;
}

static int64_t on_last_output_us(void *context, struct rank_key key)
{
    (void)context, (void)key;
    return 0;
}

static void on_contact(void *context, int64_t poll_sent_us)
{
    (void)context;
    rig.contact_us = poll_sent_us;
}

static uint16_t on_take_port(void *context)
{
    (void)context;
    return rig.ports_left ? (uint16_t)(20000 + rig.ports_left--) : 0;
}

static void on_give_port(void *context, uint16_t port)
{
    (void)context, (void)port;
    rig.ports_left++;
}

static const char *on_interface(void *context, const char *address, struct arena *arena)
{
    (void)context, (void)arena;
    return strcmp(address, "10.0.0.2") == 0 ? "eth1" : NULL;
}

static struct output on_read_output(void *context, struct id cluster,
                                    const struct read_output *read, struct arena *arena)
{
    (void)context, (void)cluster, (void)read;
    EACH (chunk, rig.output.chunks)
        arena_allocate(arena, chunk->data.size, 1);
    return rig.output;
}

static struct input_taken on_write_input(void *context, const struct write_input *write)
{
    (void)context, (void)write;
    return rig.input;
}

static struct by_id_list on_list_kept(void *context, struct id cluster, struct arena *arena)
{
    (void)context, (void)cluster, (void)arena;
    return rig.kept;
}

static void on_purge(void *context, struct id cluster, struct id job)
{
    (void)context;
    ck_assert(id_equal(cluster, rig.mark.cluster));
    rig.purged = job;
}

static const struct agent_io io = {.send = on_send,
                                   .new_id = on_new_id,
                                   .save = on_save,
                                   .start = on_start,
                                   .stop = on_stop,
                                   .signal = on_signal,
                                   .last_output_us = on_last_output_us,
                                   .contact = on_contact,
                                   .take_port = on_take_port,
                                   .give_port = on_give_port,
                                   .interface = on_interface,
                                   .read_output = on_read_output,
                                   .write_input = on_write_input,
                                   .list_kept = on_list_kept,
                                   .purge = on_purge};

void rig_boot(struct agent_options options)
{
    agent_free(rig.agent);
    options.spec.name = "n1";
    options.spec.capacity = resources_of("CPU=4,GPU=2,a=1,b=1");
    options.spec.devices = (struct device_set_list){&(struct device_set){"GPU", words("4,7")}, 1};
    options.coordinator_address = "head:6479";
    options.token_file = "/home/token";
    options.token = RIG_TOKEN;
    rig.agent = agent_new(&options, &io);
    rig.now.steady_us += 100 * SECOND_US;
    rig.mark = (struct store_mark){id_of(100), 1, 1};
    agent_link_up(rig.agent, "10.0.0.2", "10.0.0.1");
}

const char *rig_restart(void)
{
    struct handed_core handed = agent_hand_over(rig.agent, &rig.arena);
    struct handed_core *copy = schema_must_clone(&handed_core_schema, &handed);
    agent_free(rig.agent);
    struct agent_options options = {
        .coordinator_address = "head:6479", .token_file = "/home/token", .token = RIG_TOKEN};
    rig.agent = agent_take_over(copy, &options, &io, NULL);
    free(copy);
    ck_assert_ptr_nonnull(rig.agent);
    agent_link_up(rig.agent, "10.0.0.2", "10.0.0.1");
    ck_assert_int_eq(rig_turn(), MESSAGE_JOIN);
    return rig_welcome();
}

void rig_start(void)
{
    rig_boot((struct agent_options){0});
    ck_assert_int_eq(rig_turn(), MESSAGE_JOIN);
    ck_assert_str_eq(rig_welcome(), "listed");
    rig_deliver((struct message){MESSAGE_ORDERS, .orders = rig_orders()});
    ck_assert_int_eq(rig_turn(), MESSAGE_AGENT_POLL);
}

const char *rig_welcome(void)
{
    rig.next_command = 1;
    rig_deliver(
        (struct message){MESSAGE_WELCOME, .welcome = {rig.session, rig.mark, RIG_HEARTBEAT_MS}});
    return rig_reports();
}

void rig_deliver(struct message message)
{
    struct buffer buffer = {0};
    ck_assert(message_encode(rig.mark.cluster, &message, &buffer, NULL));
    agent_receive(rig.agent, rig.now, buffer_bytes(&buffer));
    buffer_free(&buffer);
}

enum message_kind rig_turn(void)
{
    rig.sent = (struct envelope){0};
    rig.due_us = agent_turn(rig.agent, rig.now);
    return rig.sent.body.kind;
}

enum message_kind rig_turn_after(int64_t duration_ms)
{
    rig.now.steady_us += duration_ms * MILLISECOND_US;
    return rig_turn();
}

struct orders rig_orders(void)
{
    return (struct orders){.mark = rig.mark,
                           .session = rig.session,
                           .poll = rig.poll.number,
                           .poll_sent_us = rig.poll.sent_us,
                           .heartbeat_ms = RIG_HEARTBEAT_MS,
                           .alive = true,
                           .first_command = rig.next_command};
}

enum message_kind rig_dismiss(enum verdict verdict)
{
    rig_deliver(
        (struct message){MESSAGE_DISMISSAL, .dismissal = {agent_status(rig.agent)->node,
                                                          rig.session, verdict, "because"}});
    return rig_turn();
}

static void describe(const struct report *report, struct sentence *out)
{
    const struct lease_report *lease = &report->lease;
    if (report->kind == REPORT_BUNDLE)
        sentence_add(out, "b%u:%s", report->bundle.key.index,
                     bundle_status_names.items[report->bundle.status]);
    else if (report->kind == REPORT_LEASE)
        sentence_add(out, "r%u:%s", lease->rank,
                     lease->status == LEASE_ENDED ? lease_end_names.items[lease->end]
                                                  : lease_status_names.items[lease->status]);
    else
        sentence_add(out, "%s", report->kind == REPORT_KEPT ? "kept" : "listed");
}

const char *rig_reports(void)
{
    if (rig_turn() != MESSAGE_AGENT_POLL)
        return "";
    struct sentence out = {0};
    EACH (report, rig.poll.reports) {
        sentence_add(&out, "%s", out.length ? " " : "");
        describe(report, &out);
    }
    return arena_copy(&rig.arena, out.text, out.length);
}

const char *rig_command(struct command command)
{
    struct orders orders = rig_orders();
    orders.commands = (struct command_list){&command, 1};
    rig.next_command++;
    rig_deliver((struct message){MESSAGE_ORDERS, .orders = orders});
    return rig_reports();
}

const char *rig_end(uint32_t rank, struct rank_outcome outcome)
{
    agent_rank_ended(rig.agent, (struct rank_key){the_round(), rank}, &outcome);
    return rig_reports();
}

const struct answer *rig_answer(void)
{
    if (rig_turn() != MESSAGE_AGENT_POLL || rig.poll.answers.count == 0)
        return NULL;
    ck_assert_int_eq(rig.poll.answers.items[0].number, 7);
    return &rig.poll.answers.items[0].answer;
}

const struct answer *rig_ask(struct question question)
{
    struct orders orders = rig_orders();
    orders.queries = (struct query_list){&(struct query){7, question}, 1};
    rig_deliver((struct message){MESSAGE_ORDERS, .orders = orders});
    return rig_answer();
}

struct bundle_key key_of(uint32_t bundle)
{
    return (struct bundle_key){RIG_GROUP, 1, 1, bundle};
}

struct round_key the_round(void)
{
    return (struct round_key){RIG_JOB, 3};
}

struct command prepare(uint32_t bundle, const char *resources, const char *picks)
{
    return (struct command){COMMAND_PREPARE,
                            .prepare = {key_of(bundle), resources_of(resources), picks_of(picks)}};
}

struct command commit(uint32_t bundle)
{
    return (struct command){COMMAND_COMMIT, .commit = key_of(bundle)};
}

struct command release(uint32_t bundle)
{
    return (struct command){COMMAND_RELEASE, .release = key_of(bundle)};
}

struct command lease(uint32_t rank, uint32_t bundle, const char *resources, const char *picks)
{
    return (struct command){COMMAND_LEASE, .lease = {.key = the_round(),
                                                     .rank = rank,
                                                     .attempt = 2,
                                                     .bundle = key_of(bundle),
                                                     .resources = resources_of(resources),
                                                     .picks = picks_of(picks)}};
}

struct command start(void)
{
    return (struct command){COMMAND_START, .start = {.key = the_round(),
                                                     .launch.command = words("true"),
                                                     .world_size = 8,
                                                     .node_rank = 1,
                                                     .node_count = 3,
                                                     .node_address = "10.0.0.2",
                                                     .master_address = "10.0.0.9",
                                                     .master_port = 20001}};
}

struct command stop(void)
{
    return (struct command){COMMAND_STOP, .stop = the_round()};
}

struct command forget(void)
{
    return (struct command){COMMAND_FORGET, .forget = the_round()};
}

void rig_reserve(uint32_t bundle, const char *resources, const char *picks)
{
    assert_contains(rig_command(prepare(bundle, resources, picks)), "PREPARED");
    assert_contains(rig_command(commit(bundle)), "COMMITTED");
}

void rig_run_rank(int64_t fence_after_ms)
{
    rig_reserve(0, "CPU=1", "");
    ck_assert_str_eq(rig_command(lease(0, 0, "CPU=1", "")), "r0:HELD");
    struct command command = start();
    command.start.launch.fence_after_ms = fence_after_ms;
    ck_assert_str_eq(rig_command(command), "r0:RUNNING");
    ck_assert_uint_eq(rig.ranks.count, 1);
}

struct agent_books rig_books(void)
{
    return agent_books(rig.agent, &rig.arena);
}

double rig_free(const char *resource)
{
    return amount_to_number(resource, ledger_account(rig_books().ledger, resource)->free);
}
