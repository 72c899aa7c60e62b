/* Amounts, and sets of named amounts. */
#include "common/resources.h"
#include "tests/unit/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define RESOURCES(...)                                        \
    ((struct resource_list){(struct resource[]){__VA_ARGS__}, \
                            COUNT_OF(((struct resource[]){__VA_ARGS__}))})

static int64_t amount_of(const char *resource, double number)
{
    int64_t amount;
    return amount_from_number(resource, number, &amount, NULL) ? amount : -1;
}

TEST(a_number_with_four_decimals_is_exact)
{
    ck_assert_int_eq(amount_of("CPU", 0.57), 5700);
    static const int64_t starts[] = {0, 1000 * AMOUNT_ONE, MAX_AMOUNT - 3 * AMOUNT_ONE};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        for (int64_t amount = starts[i]; amount <= starts[i] + 3 * AMOUNT_ONE; amount++) {
            struct short_text typed = amount_text("CPU", amount);
            if (amount_of("CPU", strtod(typed.text, NULL)) != amount ||
                amount_of("CPU", amount_to_number("CPU", amount)) != amount)
                ck_abort_msg("%s changed on the way", typed.text);
        }
    }
}

TEST(n_parts_of_one_nth_fit_in_one)
{
    ck_assert_int_eq(amount_of("GPU", 1.0 / 6), 1666);
    for (int parts = 1; parts <= 200; parts++)
        ck_assert_int_eq(amount_of("GPU", 1.0 / parts), AMOUNT_ONE / parts);
}

TEST(memory_is_whole_bytes_up_to_the_limit)
{
    ck_assert_int_eq(amount_of("memory", 1536.9), 1536);
    ck_assert_int_eq(amount_of("memory", (double)MAX_AMOUNT), MAX_AMOUNT);
    ck_assert_int_eq(amount_of("memory", (double)MAX_AMOUNT + 1), -1);
    ck_assert_int_le(MAX_AMOUNT, INT64_MAX / MAX_BUNDLES);
}

TEST(numbers_that_are_no_amount_are_refused_by_name)
{
    static const struct {
        const char *resource;
        double number;
        const char *cause;
    } cases[] = {
        {"CPU", -1, "negative"},     {"CPU", NAN, "not a number"}, {"CPU", INFINITY, "the limit"},
        {"CPU", 1e300, "the limit"}, {"CPU", 0.00001, "0.0001"},   {"memory", 0.5, "1 byte"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        int64_t amount = 7;
        ck_assert(!amount_from_number(cases[i].resource, cases[i].number, &amount, &error));
        ck_assert_int_eq(amount, 7);
        ck_assert_int_eq(error.code, ERROR_INVALID);
        assert_contains(error.message, cases[i].resource);
        assert_contains(error.message, cases[i].cause);
    }
}

TEST(amounts_are_shown_as_people_write_them)
{
    struct sentence text = {0};
    resources_describe(&RESOURCES({"CPU", 20000}, {"GPU", 500}, {"memory", 3 << 29}), &text);
    ck_assert_str_eq(text.text, "CPU=2,GPU=0.05,memory=1.5G");
    ck_assert_str_eq(amount_text("memory", 1023).text, "1023");
    ck_assert_str_eq(amount_text("memory", MAX_AMOUNT).text, "64T");
}

TEST(normalizing_spells_sorts_and_drops_zeros)
{
    struct resource_list set = RESOURCES({"Memory", 5}, {"gpu", 0}, {"Disk", 2}, {"cpu", 1});
    ck_assert(resources_normalize(&set, NULL));
    ck_assert_int_eq(resources_compare(&set, &RESOURCES({"CPU", 1}, {"Disk", 2}, {"memory", 5})),
                     0);
    ck_assert(resources_check_request(&set, NULL));
    ck_assert_int_eq(resources_get(&set, "Disk"), 2);
    ck_assert_int_eq(resources_get(&set, "disk"), 0);

    struct error error;
    ck_assert(!resources_normalize(&RESOURCES({"cpu", 1}, {"CPU", 0}), &error));
    assert_contains(error.message, "CPU is given twice");
}

TEST(a_request_must_be_in_normal_form)
{
    const struct {
        struct resource_list request;
        const char *cause;
    } cases[] = {
        {RESOURCES({"b", 1}, {"a", 1}), "out of order"},
        {RESOURCES({"a", 0}), "above zero"},
        {RESOURCES({"a", MAX_AMOUNT + 1}), "at most"},
        {RESOURCES({"cpu", 1}), "is spelt 'CPU'"},
        {RESOURCES({"bundle", 1}), "reserved"},
        {RESOURCES({"a_group_b", 1}), "reserved"},
        {RESOURCES({"", 1}), "empty"},
        {RESOURCES({"GPU", 15000}), "GPU=1.5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        ck_assert(!resources_check_request(&cases[i].request, &error));
        assert_contains(error.message, cases[i].cause);
    }
}

TEST(a_request_has_a_limited_number_of_names)
{
    char names[MAX_BUNDLE_RESOURCES + 1][8];
    struct resource items[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        snprintf(names[i], sizeof(names[i]), "r%03zu", i);
        items[i] = (struct resource){names[i], 1};
    }
    struct error error;
    ck_assert(resources_check_request(&(struct resource_list){items, MAX_BUNDLE_RESOURCES}, NULL));
    ck_assert(!resources_check_request(&(struct resource_list){items, COUNT_OF(items)}, &error));
    assert_contains(error.message, "limit of 64");
}

static const char *two_gpus_with(const char *first, const char *second, struct error *error)
{
    const char *ids[] = {first, second};
    struct device_set set = {"GPU", {ids, second ? 2 : 1}};
    struct device_set_list devices = {&set, first ? 1 : 0};
    return resources_check_capacity(&RESOURCES({"GPU", 2 * AMOUNT_ONE}), &devices, error)
               ? "accepted"
               : error->message;
}

TEST(a_node_has_one_device_id_for_each_gpu)
{
    struct error error;
    ck_assert_str_eq(two_gpus_with("0", "1", &error), "accepted");
    assert_contains(two_gpus_with(NULL, NULL, &error), "no device ids");
    assert_contains(two_gpus_with("0", NULL, &error), "does not match its 1 device id");
    assert_contains(two_gpus_with("0", "0", &error), "given twice");
    assert_contains(two_gpus_with("0", "1,2", &error), "comma");
}
