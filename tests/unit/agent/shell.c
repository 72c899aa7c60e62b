/* The parts of the shell that need no process: output files, the identity file and ports. */
#include "agent/mpi/pmi_line.h"
#include "agent/shell/identity_file.h"
#include "agent/shell/network.h"
#include "agent/shell/output.h"
#include "tests/unit/agent/rig.h"
#include "tests/unit/agent/scratch.h"

#include <netinet/in.h>
#include <unistd.h>

#define CLUSTER id_of(100)

static struct output_store store;

static void write_stream(const char *name, size_t size)
{
    store.folder = scratch_folder();
    char *text = memset(ARENA_NEW(&rig.arena, char, size + 1), 'x', size);
    scratch_write(arena_format(&rig.arena, "output/%s/%s/0/%s", id_text(CLUSTER).text,
                               id_text(RIG_JOB).text, name),
                  text);
}

static struct output read_streams(struct read_output read)
{
    read.job = RIG_JOB;
    return output_read(&store, CLUSTER, &read, &rig.arena);
}

TEST(a_flood_on_one_stream_does_not_hold_the_others_up)
{
    write_stream("0.stdout", 1 << 20);
    write_stream("1.stdout", 1 << 20);
    write_stream("1.stderr", 10);
    struct output output = read_streams((struct read_output){0});
    ck_assert(output.more);
    ck_assert_uint_eq(output.chunks.count, 3);
    ck_assert_uint_eq(output.chunks.items[0].data.size, (MAX_OUTPUT_ANSWER_BYTES - 10) / 2);
    ck_assert_uint_eq(output.chunks.items[1].data.size, (MAX_OUTPUT_ANSWER_BYTES - 10) / 2);
    ck_assert_uint_eq(output.chunks.items[2].data.size, 10);
}

static bool claim(const char *account)
{
    return output_claim(&store, &(struct attempt_name){CLUSTER, RIG_JOB, 0}, account, &rig.arena,
                        NULL);
}

TEST_REPEATED(the_id_of_a_forgotten_job_gives_another_user_none_of_its_output, 2)
{
    const char *owner = _i ? "alice" : "";
    store.folder = scratch_folder();
    ck_assert(claim(owner));
    write_stream("0.stdout", 10);
    ck_assert(!claim("bob") && claim(owner));
    ck_assert_uint_eq(read_streams((struct read_output){.account = "bob"}).chunks.count, 0);
    ck_assert_uint_eq(read_streams((struct read_output){.account = owner}).chunks.count, 1);
}

TEST(cursors_and_a_rank_narrow_a_read)
{
    write_stream("0.stdout", 10);
    write_stream("1.stdout", 10);
    write_stream("1.stderr", 10);
    struct output_cursor cursors[] = {{1, STREAM_ERR, .offset = 4},
                                      {1, STREAM_OUT, .offset = INT64_MAX}};
    struct output output =
        read_streams((struct read_output){.rank = {true, 1}, .cursors = {cursors, 2}});
    ck_assert(!output.more);
    ck_assert_uint_eq(output.chunks.count, 1);
    ck_assert_int_eq(output.chunks.items[0].offset, 4);
    ck_assert_uint_eq(output.chunks.items[0].data.size, 6);
    ck_assert_uint_eq(read_streams((struct read_output){.attempt = 1}).chunks.count, 0);
}

TEST(a_read_goes_from_segment_to_segment_and_over_what_is_missing)
{
    const char *names[] = {"0.stdout", "0.stdout.10", "0.stdout.90", "0.stdout.010", "0.stdout.x"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        write_stream(names[i], 10);
    write_stream("0.stdout.500", 0);
    struct output_cursor cursor = {0};
    const int64_t starts[] = {0, 10, 90, 500};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct output output = read_streams((struct read_output){.cursors = {&cursor, 1}});
        ck_assert_uint_eq(output.chunks.count, 1);
        ck_assert_int_eq(output.chunks.items[0].offset, starts[i]);
        ck_assert(output.more == (i < 3));
        cursor.offset = starts[i] + (int64_t)output.chunks.items[0].data.size;
    }
    ck_assert_uint_eq(read_streams((struct read_output){.cursors = {&cursor, 1}}).chunks.count, 0);
}

TEST(a_tail_that_reaches_over_a_gap_starts_before_it)
{
    store.folder = scratch_folder();
    const char *folder = output_folder(&(struct output_store){.folder = "."},
                                       &(struct attempt_name){CLUSTER, RIG_JOB, 0}, &rig.arena);
    scratch_write(arena_format(&rig.arena, "%s/0.stdout", folder), "a\nb\n");
    scratch_write(arena_format(&rig.arena, "%s/0.stdout.100", folder), "y\nz\n");
    const int64_t starts[] = {104, 102, 4, 2, 0, 0};
    for (int64_t lines = 0; lines < (int64_t)COUNT_OF(starts); lines++) {
        struct output output = read_streams((struct read_output){.tail = {true, lines}});
        ck_assert_int_eq(output.cursors.items[0].offset, starts[lines]);
        ck_assert_int_eq(output.cursors.items[0].lines_back, 0);
    }
}

TEST(a_pmi_line_is_split_into_fields_and_a_value_keeps_its_spaces)
{
    char text[] = "cmd=put  stray key=a=b value=c d=e";
    struct pmi_line line = pmi_line_parse(text);
    ck_assert_uint_eq(line.count, 3);
    ck_assert_str_eq(pmi_line_get(&line, "key"), "a=b");
    ck_assert_str_eq(pmi_line_get(&line, "value"), "c d=e");
    ck_assert_str_eq(pmi_line_get(&line, "d"), "");
}

TEST(trouble_is_still_known_to_the_next_agent)
{
    write_stream("0.stdout", 10);
    ck_assert_ptr_null(read_streams((struct read_output){0}).trouble);
    static struct output_store earlier;
    earlier = store;
    output_note_trouble(&earlier, &(struct attempt_name){CLUSTER, RIG_JOB, 0}, "no space");
    assert_contains(read_streams((struct read_output){0}).trouble, "could not be kept");
}

TEST(a_purged_job_is_no_longer_listed)
{
    write_stream("0.stdout", 10);
    ck_assert_uint_eq(output_list_jobs(&store, id_of(9), &rig.arena).count, 0);
    ck_assert(id_equal(output_list_jobs(&store, CLUSTER, &rig.arena).items[0].id, RIG_JOB));
    output_purge(&store, CLUSTER, RIG_JOB);
    /* Check's time limit fails this if the folder stays. */
    while (output_list_jobs(&store, CLUSTER, &rig.arena).count)
        usleep(1000);
}

TEST(the_largest_identity_fits_its_file_and_a_damaged_file_is_refused)
{
    struct by_id nodes[MAX_PREDECESSORS + 1];
    struct node_identity largest = {{nodes, COUNT_OF(nodes)}, {CLUSTER, INT64_MAX, INT64_MAX}};
    EACH (node, largest.nodes)
        node->id = id_of(5);
    struct node_identity loaded;
    struct error error;
    ck_assert(identity_file_load(scratch_folder(), &rig.arena, &loaded, &error));
    ck_assert_uint_eq(loaded.nodes.count, 0);
    ck_assert(identity_file_save(scratch_folder(), &largest, true, &error));
    ck_assert(identity_file_load(scratch_folder(), &rig.arena, &loaded, &error));
    ck_assert_uint_eq(loaded.nodes.count, COUNT_OF(nodes));
    ck_assert_int_eq(loaded.seen.revision, INT64_MAX);

    scratch_write("identity", "something else");
    ck_assert(!identity_file_load(scratch_folder(), &rig.arena, &loaded, &error));
    assert_contains(error.message, "damaged");
}

TEST(two_agents_never_give_out_one_port_nor_one_that_is_in_use)
{
    static struct ports first = {.cursor = 1}, second;
    uint16_t port = ports_take(&first);
    ck_assert_uint_ne(port, 0);
    second.cursor = first.cursor - 1;
    ck_assert_uint_ne(ports_take(&second), port);

    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int user = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(user, (struct sockaddr *)&address, sizeof(address)), 0);
    ports_give(&first, port);
    first.cursor--;
    ck_assert_uint_ne(ports_take(&first), port);
    close(user);
}

TEST(every_loopback_address_is_on_the_loopback_interface)
{
    ck_assert_str_eq(network_interface("127.0.1.1", &rig.arena), "lo");
    ck_assert_ptr_null(network_interface("192.0.2.255", &rig.arena));
    ck_assert_ptr_null(network_interface("a name", &rig.arena));
}
