/* The store's tables against those of the types that it borrows. */
#include "coordinator/core/persist/format.h"
#include "coordinator/core/state/records.h"
#include "tests/unit/test.h"

#include <stdio.h>
#include <string.h>

/* A field that is left out here would be lost at a restart. */
static void expect_all_stored(const struct schema *in_memory, const struct schema *stored)
{
    ck_assert_ptr_ne(in_memory, stored);
    for (size_t i = 0; i < in_memory->field_count; i++) {
        const struct field *field = &in_memory->fields[i];
        const struct field *twin = NULL;
        for (size_t j = 0; j < stored->field_count; j++)
            if (stored->fields[j].offset == field->offset)
                twin = &stored->fields[j];
        ck_assert_msg(twin && twin->kind == field->kind && twin->bound >= field->bound,
                      "%s.%s is not in persist/format.c as it is in memory", in_memory->name,
                      field->name);
        if (field->schema)
            expect_all_stored(field->schema, twin->schema);
        ck_assert_msg(!field->names || field->names->count == twin->names->count,
                      "a name of %s.%s is not in persist/format.c", in_memory->name, field->name);
    }
}

TEST(every_field_of_a_record_is_stored_by_a_table_of_the_stores_own)
{
    expect_all_stored(&drains_record_schema, stored_schema(RECORD_DRAINS));
    expect_all_stored(&node_record_schema, stored_schema(RECORD_NODE));
    expect_all_stored(&group_record_schema, stored_schema(RECORD_GROUP));
    expect_all_stored(&job_record_schema, stored_schema(RECORD_JOB));
}

static void expect_pinned(const struct schema *schema, const char *pinned)
{
    struct sentence line = {0};
    sentence_add(&line, "\n%s:", schema->name);
    for (size_t i = 0; i < schema->field_count; i++) {
        sentence_add(&line, " %s", schema->fields[i].name);
        if (schema->fields[i].schema)
            expect_pinned(schema->fields[i].schema, pinned);
    }
    sentence_add(&line, "\n");
    ck_assert_msg(strstr(pinned, line.text), "stored_fields.txt does not have%s", line.text);
}

TEST(no_stored_field_has_changed_its_position)
{
    static char pinned[1 << 14];
    FILE *file = fopen(STORED_FIELDS, "re");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_lt(fread(pinned, 1, sizeof(pinned), file), sizeof(pinned));
    fclose(file);
    for (int kind = 0; kind < RECORD_KINDS; kind++)
        expect_pinned(stored_schema(kind), pinned);
}
