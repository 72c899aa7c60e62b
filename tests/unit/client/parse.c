#include "client/parse/group.h"
#include "tests/unit/test.h"

#include <signal.h>

static struct arena arena;
static struct error error;

static const struct {
    const char *text;
    int64_t duration_ms;
} durations[] = {
    {"500ms", 500},
    {"30s", 30000},
    {"5m", 300000},
    {"2h", 7200000},
    {"90", 90000},
    {"0", 0},
    {"1h30m", 5400000},
    {"0.5", 500},
    {" 2 S ", 2000},
    {"010", 10000},
    {"0.0001", 1},
    {"", -1},
    {"-1", -1},
    {"5x", -1},
    {"1h30", -1},
    {"nan", -1},
    {"inf", -1},
    {"0x10", -1},
    {"3651d", -1},
    {"1e999", -1},
    {"90min", 5400000},
    {"1 hour 30 mins", 5400000},
    {"2days", 172800000},
    {"1m30s", 90000},
    {"1e-3", 1},
    {"5mss", -1},
    {"01:30:00", 5400000},
    {"72:00:01", 259201000},
    {"2-12", 216000000},
    {"1-00:01", 86460000},
    {"1-01:00:01", 90001000},
    {"1:30", -1},
    {"1:60:00", -1},
    {"1:2:3:4", -1},
    {"1-", -1},
    {"1:1-1:1", -1},
    {"-1:00:00", -1},
};

TEST_REPEATED(durations_are_read_or_refused, COUNT_OF(durations))
{
    int64_t duration_ms = -1;
    bool read = parse_duration(durations[_i].text, "--timeout", &duration_ms, &error);
    ck_assert_int_eq(read ? duration_ms : -1, durations[_i].duration_ms);
    if (!read)
        assert_contains(error.message, "--timeout");
}

TEST(a_time_limit_needs_a_unit_and_a_length)
{
    int64_t limit_ms;
    ck_assert(!parse_time_limit("60", "--time-limit", &limit_ms, &error));
    assert_contains(error.message, "write 60m or 60s");
    ck_assert(!parse_time_limit("90:08", "--time-limit", &limit_ms, &error));
    assert_contains(error.message, "write 90m8s or 90h8m");
    ck_assert(!parse_time_limit("UNLIMITED", "--time-limit", &limit_ms, &error));
    assert_contains(error.message, "leave --time-limit out");
    for (const char **zero = (const char *[]){"0", "0s", "00:00:00", NULL}; *zero; zero++) {
        ck_assert(!parse_time_limit(*zero, "--time-limit", &limit_ms, &error));
        assert_contains(error.message, "for no limit, leave it out");
    }
    ck_assert(parse_time_limit("1-00", "--time-limit", &limit_ms, &error));
    ck_assert_int_eq(limit_ms, 86400000);
}

static const struct {
    const char *text;
    const char *expected; /* the list as it is described, or part of the error */
    bool valid;
} lists[] = {
    {"CPU=2,GPU=0.5,memory=4G", "CPU=2,GPU=0.5,memory=4G", true},
    {" gpu = 0.57 , Memory=1.5 gib, cpu=010", "CPU=10,GPU=0.57,memory=1.5G", true},
    {"memory=2048B,a=0,A=1e1", "A=10,memory=2K", true},
    {"memory=6000", "write 6000M or 6000B", false},
    {"memory=16777215", "has no unit", false},
    {"memory=16777216", "memory=16M", true},
    {"memory=0", "nothing", true},
    {"{\"memory\": 2048}", "memory=2K", true},
    {"{'CPU': 1}", "double quotes", false},
    {"{\"memory\": \"512MB\", \"cpu\": 0.57}", "CPU=0.57,memory=512M", true},
    {"accelerator:A100=1", "accelerator:A100=1", true},
    {"", "nothing", true},
    {"CPU=-1", "negative", false},
    {"CPU=nan", "not a number", false},
    {"CPU=", "not a number", false},
    {"CPU=4G", "not a number", false},
    {"CPU=0x10", "not a number", false},
    {"CPU=0.00001", "0.0001", false},
    {"CPU=1e-400", "0.0001", false},
    {"CPU=1e400", "limit", false},
    {"GPU=0,5", "'5' is not NAME=AMOUNT", false},
    {"CPU=1,cpu=0", "twice", false},
    {"{\"CPU\": 1, \"CPU\": 2}", "duplicate", false},
    {"{\"CPU\": true}", "not a number", false},
    {"bundle=1", "reserved", false},
    {"a_group_b=1", "reserved", false},
    {"a\033[2J=1", "control character", false},
};

TEST_REPEATED(resource_lists_are_read_or_refused, COUNT_OF(lists))
{
    struct resource_list resources;
    ck_assert_int_eq(parse_resources(lists[_i].text, &arena, &resources, &error), lists[_i].valid);
    if (lists[_i].valid) {
        struct sentence described = {0};
        resources_describe(&resources, &described);
        ck_assert_str_eq(described.text, lists[_i].expected);
    } else {
        assert_contains(error.message, lists[_i].expected);
    }
}

static const char *const selectors[][2] = {
    {"rack=r1", "rack=r1"},
    {" rack = ! r1", "rack=!r1"},
    {"gpu=IN (a, b)", "gpu=in(a,b)"},
    {"gpu=!in(a,b)", "gpu=!in(a,b)"},
    {"cpu=intel", "cpu=intel"},
    {"rack", NULL},
    {"rack=", NULL},
    {"=r1", NULL},
    {"rack!=r1", NULL},
    {"rack==r1", NULL},
    {"a=1,b=2", NULL},
    {"gpu=in(a", NULL},
    {"{\"a\":\"b=c\"}", NULL},
    {"gpu=in()", NULL},
    {"gpu=in(a,,b)", NULL},
};

TEST_REPEATED(selectors_are_read_or_refused, COUNT_OF(selectors))
{
    struct selector selector;
    struct sentence described = {0};
    if (parse_selector(selectors[_i][0], &arena, &selector, &error))
        selectors_describe(&(struct selector_list){&selector, 1}, &described);
    ck_assert_pstr_eq(described.length ? described.text : NULL, selectors[_i][1]);
}

TEST(ranges_keep_their_order_and_their_bound)
{
    struct index_list indices;
    ck_assert(parse_indices("7, 2-4,0", "--drop", &arena, &indices, &error));
    ck_assert_uint_eq(indices.count, 5);
    ck_assert_mem_eq(indices.items, ((uint32_t[]){7, 2, 3, 4, 0}), 5 * sizeof(uint32_t));
    ck_assert(parse_indices("0-65535", "--drop", &arena, &indices, &error));
    const char *refused[] = {"", "1,", "-1", "3-1", "1-", "a", "65536", "0-65535,1", "1-2-3"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert_msg(!parse_indices(refused[i], "--drop", &arena, &indices, &error), "%s",
                      refused[i]);
}

TEST(a_timed_signal_is_a_name_or_number_and_a_duration)
{
    int signal;
    int64_t before_ms;
    ck_assert(parse_timed_signal("sigusr1@1m30s", "--signal", &arena, &signal, &before_ms, &error));
    ck_assert(signal == SIGUSR1 && before_ms == 90000);
    ck_assert(parse_timed_signal("64@60", "--signal", &arena, &signal, &before_ms, &error));
    ck_assert(signal == 64 && before_ms == 60000);
    const char *refused[] = {"USR1", "@5", "USR1@", "0@5", "65@5", "B:USR1@5", "USR1@5@5"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert_msg(
            !parse_timed_signal(refused[i], "--signal", &arena, &signal, &before_ms, &error), "%s",
            refused[i]);
}

TEST(labels_and_devices_are_trimmed_and_checked)
{
    struct label_list labels;
    ck_assert(parse_labels("rack = r1, url=a=b", &arena, &labels, &error));
    ck_assert_str_eq(labels_get(&labels, "rack"), "r1");
    ck_assert_str_eq(labels_get(&labels, "url"), "a=b");
    ck_assert(!parse_labels("a=1,a=2", &arena, &labels, &error));
    struct device_set devices;
    ck_assert(parse_devices("gpu=0, 3", &arena, &devices, &error));
    ck_assert_str_eq(devices.name, "GPU");
    ck_assert_str_eq(devices.ids.items[1], "3");
    ck_assert(!parse_devices("GPU=0,NIC=1", &arena, &devices, &error));
}

TEST(labels_can_be_json_as_in_ray)
{
    struct label_list labels;
    ck_assert(parse_labels(" {\"model\": \"a100\", \"a\":\"b=c\"}", &arena, &labels, &error));
    ck_assert_str_eq(labels_get(&labels, "model"), "a100");
    ck_assert_str_eq(labels_get(&labels, "a"), "b=c");
    ck_assert(!parse_labels("{\"rack\": 1}", &arena, &labels, &error));
    assert_contains(error.message, "label rack must be in double quotes");
    ck_assert(!parse_labels("[\"a=b\"]", &arena, &labels, &error));
}

TEST(a_slip_finds_its_word_and_nonsense_finds_none)
{
    const char *words[] = {"start", "status", "stop"};
    struct text_list names = {words, COUNT_OF(words)};
    ck_assert_pstr_eq(nearest_name("stauts", &names), "status");
    ck_assert_pstr_eq(nearest_name("STOP", &names), "stop");
    ck_assert_ptr_null(nearest_name("launch", &names));
}

TEST(bundle_arguments_take_counts_lists_and_arrays)
{
    const char *words[] = {"8:CPU=4,GPU=1", "type:x=1", "[{\"CPU\": 1}, {\"CPU\": 2}]",
                           "2:{\"CPU\": 3}"};
    struct gangway_group_spec spec = {0};
    ck_assert(parse_bundles(&(struct text_list){words, COUNT_OF(words)}, &arena, &spec, &error));
    ck_assert_uint_eq(spec.bundles_count, 5);
    ck_assert_uint_eq(spec.bundles[0].count, 8);
    ck_assert_str_eq(spec.bundles[1].resources[0].name, "type:x");
    ck_assert_double_eq(spec.bundles[3].resources[0].amount, 2);
    ck_assert_uint_eq(spec.bundles[4].count, 2);
}

TEST(a_group_file_from_windows_reads_like_a_clean_one)
{
    const char *text = "\xef\xbb\xbf{\r\n\"Bundle_Label_Selector\": [{\"rack\": \"!r1\"}, {}],\r\n"
                       "\"bundles\": [{\"gpu\": 0.57}, {\"MEMORY\": \"1g\"}],\r\n"
                       "\"strategy\": \"strict_spread\", \"name\": \" a\", \"same\": null,\r\n"
                       "\"priority\": \"-3\", \"on_loss\": \"Yield\"}\r\n";
    struct gangway_group_spec spec = {0};
    ck_assert_msg(parse_group_file(span_of(text), &arena, &spec, &error), "%s", error.message);
    ck_assert_str_eq(spec.name, "a");
    ck_assert_int_eq(spec.policy.strategy, GANGWAY_STRICT_SPREAD);
    ck_assert_int_eq(spec.policy.priority, -3);
    ck_assert_int_eq(spec.policy.on_loss, GANGWAY_ON_LOSS_YIELD);
    ck_assert_str_eq(spec.bundles[0].resources[0].name, "GPU");
    ck_assert_double_eq(spec.bundles[0].resources[0].amount, 0.57);
    ck_assert_str_eq(spec.bundles[0].selectors[0], "rack=!r1");
    ck_assert_double_eq(spec.bundles[1].resources[0].amount, 1 << 30);
}

static const char *const broken_files[][2] = {
    {" \n", "empty"},
    {"[{'CPU': 1}]", "line 1, column 3: not valid JSON: use plain double quotes"},
    {"[{\u201cCPU\u201d: 1}]", "use plain double quotes"},
    {"{\"preemptible\": True}", "write true, false and null"},
    {"[{\"CPU\": 1},\n{\"CPU\": 1},\n]", "line 3, column 1: not valid JSON"},
    {"[{\"a,\\\"]\": 1},\n\n {\"CPU\": -1}]", "line 3: bundle 1: the amount of CPU is negative"},
    {"{\"name\": \"bundles\",\n\"bundles\": [\n{\"CPU\": 1},\n{}]}", "line 4: bundle 1"},
    {"{\"bundles\": [{\"CPU\": 1}],\n\"stratgy\": \"PACK\"}", "line 2: a key must be"},
    {"{\"bundles\": [{\"CPU\": 1}],\n\n\"strategy\": \"TIGHT\"}", "line 3: the strategy must be"},
    {"{\"bundles\": [{\"CPU\": 1}],\n\"Bundles\": []}", "line 2: \"Bundles\" must be given only"},
    {"{\"bundles\": [{\"CPU\": 1}], \"bundle_label_selector\": []}", "one object for each bundle"},
    {"{\"bundles\": [{\"CPU\": 1}], \"priority\": 1.5}", "whole number"},
    {"{\"name\": \"a\"}", "no \"bundles\""},
    {"[{\"caf\xe9\": 1}]", "save it as UTF-8"},
};

TEST_REPEATED(a_broken_group_file_is_refused_with_line_and_cause, COUNT_OF(broken_files))
{
    struct gangway_group_spec spec = {0};
    ck_assert(!parse_group_file(span_of(broken_files[_i][0]), &arena, &spec, &error));
    assert_contains(error.message, broken_files[_i][1]);
}
