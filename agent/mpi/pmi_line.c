#include "agent/mpi/pmi_line.h"

#include "common/list.h"
#include "common/text.h"

#include <stdbool.h>
#include <string.h>

struct pmi_line pmi_line_parse(char *text)
{
    struct pmi_line line = {0};
    while (text && line.count < MAX_PMI_FIELDS) {
        bool is_last = text_starts_with(text, "value=");
        char *value = strsep(&text, is_last ? "" : " ");
        const char *name = strsep(&value, "=");
        if (value)
            line.items[line.count++] = (struct pmi_field){name, value};
    }
    return line;
}

const char *pmi_line_get(const struct pmi_line *line, const char *name)
{
    EACH (field, *line)
        if (strcmp(field->name, name) == 0)
            return field->value;
    return "";
}
