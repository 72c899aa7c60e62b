#include "common/labels.h"

#include <string.h>

bool labels_check(const struct label_list *labels, struct error *error)
{
    if (labels->count > MAX_NODE_LABELS)
        return fail(error, ERROR_INVALID, "%u labels are past the limit of %d a node",
                    labels->count, MAX_NODE_LABELS);
    EACH (label, *labels) {
        if (!name_check(label->key, "label key", error) ||
            !name_check(label->value, "label value", error))
            return false;
        struct label_list earlier = {labels->items, (uint32_t)(label - labels->items)};
        if (labels_get(&earlier, label->key))
            return fail(error, ERROR_INVALID, "the label %s is given twice", label->key);
    }
    return true;
}

const char *labels_get(const struct label_list *labels, const char *key)
{
    EACH (label, *labels)
        if (strcmp(label->key, key) == 0)
            return label->value;
    return NULL;
}

bool selectors_check(const struct selector_list *selectors, struct error *error)
{
    if (selectors->count > MAX_SELECTORS)
        return fail(error, ERROR_INVALID, "%u selectors are past the limit of %d", selectors->count,
                    MAX_SELECTORS);
    EACH (selector, *selectors) {
        if (!name_check(selector->key, "label key", error))
            return false;
        if (selector->values.count == 0 || selector->values.count > MAX_SELECTOR_VALUES)
            return fail(error, ERROR_INVALID, "the selector for %s must have 1 to %d values",
                        selector->key, MAX_SELECTOR_VALUES);
        EACH (value, selector->values)
            if (!name_check(*value, "label value", error))
                return false;
    }
    return true;
}

bool selectors_match(const struct selector_list *selectors, const struct label_list *labels)
{
    EACH (selector, *selectors) {
        const char *value = labels_get(labels, selector->key);
        if ((value && texts_hold(&selector->values, value)) == selector->negated)
            return false;
    }
    return true;
}

void selectors_describe(const struct selector_list *selectors, struct sentence *out)
{
    EACH (selector, *selectors) {
        bool several = selector->values.count > 1;
        sentence_add(out, "%s%s=%s%s", selector == selectors->items ? "" : " and ", selector->key,
                     selector->negated ? "!" : "", several ? "in(" : "");
        EACH (value, selector->values)
            sentence_add(out, "%s%s", value == selector->values.items ? "" : ",", *value);
        sentence_add(out, "%s", several ? ")" : "");
    }
}
