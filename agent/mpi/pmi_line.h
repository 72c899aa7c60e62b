/* A line of PMI-1, which is how MPICH talks to its launcher: "cmd=put key=K value=V". No I/O. */
#pragma once

#include <stdint.h>

enum {
    MAX_PMI_LINE_BYTES = 4096,
    MAX_PMI_FIELDS = 8,
};

struct pmi_line {
    struct pmi_field {
        const char *name;
        const char *value;
    } items[MAX_PMI_FIELDS];
    uint32_t count;
};

/* Splits `text` in place. Any text is safe. A field named "value" takes the rest of the line. */
struct pmi_line pmi_line_parse(char *text);

/* "" if there is no such field. */
const char *pmi_line_get(const struct pmi_line *line, const char *name);
