/* Labels and selectors. */
#include "common/labels.h"
#include "tests/unit/test.h"

static struct label items[] = {{"rack", "r1"}, {"zone", "a"}, {"rack", "r2"}};
static const struct label_list labels = {items, 2};
static const char *racks[] = {"r0", "r1"};

static bool matches(const char *key, uint32_t values, bool negated)
{
    struct selector selector = {key, {racks, values}, negated};
    return selectors_match(&(struct selector_list){&selector, 1}, &labels);
}

TEST(a_selector_takes_any_of_its_values_or_none)
{
    ck_assert(matches("rack", 2, false));
    ck_assert(!matches("rack", 1, false));
    ck_assert(!matches("rack", 2, true));
    ck_assert(matches("rack", 1, true));
}

TEST(a_node_without_the_key_passes_only_negated_selectors)
{
    ck_assert(!matches("Rack", 2, false));
    ck_assert(matches("Rack", 2, true));
}

TEST(all_selectors_must_hold_and_are_shown_as_typed)
{
    struct selector both[] = {{"rack", {racks, 2}, false}, {"rack", {racks + 1, 1}, true}};
    ck_assert(selectors_match(&(struct selector_list){0}, &labels));
    ck_assert(!selectors_match(&(struct selector_list){both, 2}, &labels));
    struct sentence text = {0};
    selectors_describe(&(struct selector_list){both, 2}, &text);
    ck_assert_str_eq(text.text, "rack=in(r0,r1) and rack=!r1");
}

TEST(bad_labels_and_selectors_are_refused)
{
    struct error error;
    ck_assert(labels_check(&labels, NULL));
    ck_assert(!labels_check(&(struct label_list){items, 3}, &error));
    assert_contains(error.message, "rack is given twice");
    ck_assert(!labels_check(&(struct label_list){&(struct label){"rack", ""}, 1}, &error));
    assert_contains(error.message, "label value cannot be empty");
    ck_assert(!selectors_check(&(struct selector_list){&(struct selector){.key = "a"}, 1}, &error));
    assert_contains(error.message, "1 to 1024 values");
}
