/*
 * A message's fields are declared once. The C struct, its msgpack form (codec.h), its bounds, its
 * deep copy and its JSON (json.h) all follow from that declaration:
 *
 *     SCHEMA_STRUCT(point, (INT, x, ), (TEXT, name, MAX_NAME_BYTES));
 *
 *   Kind       C type                  Third argument       JSON
 *   BOOL       bool
 *   INT        int64_t
 *   COUNT      uint32_t                largest value
 *   MAYBE_INT  struct maybe_int                             null when unset
 *   REAL       double
 *   AMOUNT     int64_t                                      in the unit of the enclosing MAP's key
 *   TIME       int64_t, wall ms                             ISO 8601; null when zero
 *   ID         struct id                                    hexadecimal; null when zero
 *   TEXT       const char *            most bytes           null when empty
 *   BYTES      struct bytes                                 left out
 *   TEXTS      struct text_list        most bytes in each
 *   INDEXES    struct index_list
 *   ENUM       enum T                  T                    its name
 *   STRUCT     struct T                T
 *   MAYBE      struct T *              T                    null when NULL
 *   LIST       struct T_list           T
 *   MAP        struct T_list           T                    an object, keyed by T's first field;
 *                                                           the value is its second if it has two
 *
 * A zero or empty field is the same as an absent one. A TEXT that was decoded or copied is never
 * NULL. Field and enum names are what travels, so none may be renamed. An older
 * reader skips a new field, but refuses a new enum name or union variant. Within a
 * SCHEMA_STRICT_STRUCT it reports all three, and reads on.
 */
#pragma once

#include "common/arena.h"
#include "common/id.h"
#include "common/list.h"

#include <string.h>

enum {
    MAX_SCHEMA_ENTRIES = 64, /* of a struct, union or enum: the codec keeps a bit for each */
};

struct maybe_int {
    bool set;
    int64_t value;
};

enum field_kind {
    FIELD_BOOL,
    FIELD_INT,
    FIELD_COUNT,
    FIELD_MAYBE_INT,
    FIELD_REAL,
    FIELD_AMOUNT,
    FIELD_TIME,
    FIELD_ID,
    FIELD_ENUM,
    FIELD_TEXT, /* from here on, a value may hold pointers */
    FIELD_BYTES,
    FIELD_TEXTS,
    FIELD_INDEXES,
    FIELD_STRUCT,
    FIELD_MAYBE,
    FIELD_LIST,
    FIELD_MAP,
};

struct field {
    const char *name;
    uint32_t name_size;
    enum field_kind kind;
    size_t offset;
    size_t bound;
    const struct schema *schema;
    const struct text_list *names;
};

struct schema {
    const char *name;
    size_t size;
    const struct field *fields;
    size_t field_count;
    bool is_union;    /* the struct starts with `kind`: 0 for none, else 1 + the field in use */
    bool is_strict;   /* see SCHEMA_STRICT_STRUCT */
    bool is_numbered; /* its fields are written by their positions, and read by those or by name */
};

/* Any `struct T_list`. Read and written by memcpy, since the types differ. */
struct any_list {
    char *items;
    uint32_t count;
};

/* The fields that hold a value: all of a struct's, the one in use of a union's. */
struct field_list {
    const struct field *items;
    size_t count;
};

static inline struct field_list schema_fields_in_use(const struct schema *schema, const void *value)
{
    if (!schema->is_union)
        return (struct field_list){schema->fields, schema->field_count};
    int kind;
    memcpy(&kind, value, sizeof(kind));
    return kind ? (struct field_list){&schema->fields[kind - 1], 1} : (struct field_list){0};
}

/* A deep copy in one block, for free(). NULL when memory runs out, or an abort. */
void *schema_clone(const struct schema *schema, const void *value);
void *schema_must_clone(const struct schema *schema, const void *value)
    __attribute__((returns_nonnull));

/* The size of that block. */
size_t schema_clone_size(const struct schema *schema, const void *value);

/* Makes the copy in `block`, which has schema_clone_size bytes. */
void *schema_clone_into(const struct schema *schema, const void *value, void *block);

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SCHEMA_TYPE_BOOL(x) bool
#define SCHEMA_TYPE_INT(x) int64_t
#define SCHEMA_TYPE_COUNT(x) uint32_t
#define SCHEMA_TYPE_MAYBE_INT(x) struct maybe_int
#define SCHEMA_TYPE_REAL(x) double
#define SCHEMA_TYPE_AMOUNT(x) int64_t
#define SCHEMA_TYPE_TIME(x) int64_t
#define SCHEMA_TYPE_ID(x) struct id
#define SCHEMA_TYPE_TEXT(x) const char *
#define SCHEMA_TYPE_BYTES(x) struct bytes
#define SCHEMA_TYPE_TEXTS(x) struct text_list
#define SCHEMA_TYPE_INDEXES(x) struct index_list
#define SCHEMA_TYPE_ENUM(x) enum x
#define SCHEMA_TYPE_STRUCT(x) struct x
#define SCHEMA_TYPE_MAYBE(x) struct x *
#define SCHEMA_TYPE_LIST(x) struct x##_list
#define SCHEMA_TYPE_MAP(x) struct x##_list

#define SCHEMA_OF(x) x##_schema
#define SCHEMA_NAMES_OF(x) x##_names

#define SCHEMA_DETAIL_BOOL(x)
#define SCHEMA_DETAIL_INT(x)
#define SCHEMA_DETAIL_COUNT(x) .bound = (x)
#define SCHEMA_DETAIL_MAYBE_INT(x)
#define SCHEMA_DETAIL_REAL(x)
#define SCHEMA_DETAIL_AMOUNT(x)
#define SCHEMA_DETAIL_TIME(x)
#define SCHEMA_DETAIL_ID(x)
#define SCHEMA_DETAIL_TEXT(x) .bound = (x)
#define SCHEMA_DETAIL_BYTES(x)
#define SCHEMA_DETAIL_TEXTS(x) .bound = (x)
#define SCHEMA_DETAIL_INDEXES(x)
#define SCHEMA_DETAIL_ENUM(x) .names = &SCHEMA_NAMES_OF(x)
#define SCHEMA_DETAIL_STRUCT(x) .schema = &SCHEMA_OF(x)
#define SCHEMA_DETAIL_MAYBE(x) .schema = &SCHEMA_OF(x)
#define SCHEMA_DETAIL_LIST(x) .schema = &SCHEMA_OF(x)
#define SCHEMA_DETAIL_MAP(x) .schema = &SCHEMA_OF(x)

#define SCHEMA_MEMBER(self, kind, member, x) SCHEMA_TYPE_##kind(x) member;
#define SCHEMA_FIELD(self, field_kind, member, x) \
    {.name = #member, .name_size = sizeof(#member) - 1, .kind = FIELD_##field_kind, \
     .offset = offsetof(struct self, member), SCHEMA_DETAIL_##field_kind(x)},
#define SCHEMA_VARIANT_CONSTANT(self, constant, member, type) constant,
#define SCHEMA_VARIANT_MEMBER(self, constant, member, type) struct type member;
#define SCHEMA_VARIANT_FIELD(self, constant, member, type) SCHEMA_FIELD(self, STRUCT, member, type)
#define SCHEMA_ENUM_CONSTANT(self, constant, name) constant,
#define SCHEMA_ENUM_NAME(self, constant, name) name,

/*
 * SCHEMA_EACH(M, self, (a, b), (c, d)) is M(self, a, b) M(self, c, d). It pads the tuples with empty
 * arguments and takes them eight at a time. More than MAX_SCHEMA_ENTRIES do not compile.
 */
#define SCHEMA_OPEN(...) __VA_ARGS__
#define SCHEMA_CALL(M, ...) M(__VA_ARGS__)
#define SCHEMA_ONE(M, self, ...) __VA_OPT__(SCHEMA_CALL(M, self, SCHEMA_OPEN __VA_ARGS__))
#define SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) \
    SCHEMA_ONE(M, s, a) SCHEMA_ONE(M, s, b) SCHEMA_ONE(M, s, c) SCHEMA_ONE(M, s, d) \
    SCHEMA_ONE(M, s, e) SCHEMA_ONE(M, s, f) SCHEMA_ONE(M, s, g) SCHEMA_ONE(M, s, h)
#define SCHEMA_FROM_0(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_8(M, s, __VA_ARGS__)
#define SCHEMA_FROM_8(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_16(M, s, __VA_ARGS__)
#define SCHEMA_FROM_16(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_24(M, s, __VA_ARGS__)
#define SCHEMA_FROM_24(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_32(M, s, __VA_ARGS__)
#define SCHEMA_FROM_32(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_40(M, s, __VA_ARGS__)
#define SCHEMA_FROM_40(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_48(M, s, __VA_ARGS__)
#define SCHEMA_FROM_48(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_56(M, s, __VA_ARGS__)
#define SCHEMA_FROM_56(M, s, a, b, c, d, e, f, g, h, ...) SCHEMA_EIGHT(M, s, a, b, c, d, e, f, g, h) SCHEMA_FROM_64(M, s, __VA_ARGS__)
#define SCHEMA_FROM_64(M, s, extra, ...) SCHEMA_ONE(SCHEMA_TOO_MANY, s, extra)
#define SCHEMA_TOO_MANY(...) _Pragma("GCC error \"a schema has at most 64 entries\"")
#define SCHEMA_EACH(M, self, ...) \
    SCHEMA_FROM_0(M, self, __VA_ARGS__,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,)

/*
 * A source file that defines SCHEMA_TABLES before its first include gets a definition of each table
 * that it sees. They are weak, so that several such files may see the same header.
 */
#ifdef SCHEMA_TABLES
#define SCHEMA_TABLE(self, union_, strict_, ...) \
    static const struct field self##_fields[] = {__VA_ARGS__}; \
    __attribute__((weak)) const struct schema self##_schema = \
        {#self, sizeof(struct self), self##_fields, COUNT_OF(self##_fields), union_, strict_, false}
#define SCHEMA_NAMES(self, ...) \
    static const char *self##_texts[] = {__VA_ARGS__}; \
    __attribute__((weak)) const struct text_list self##_names = {self##_texts, COUNT_OF(self##_texts)}
#else
#define SCHEMA_TABLE(self, union_, strict_, ...) extern const struct schema self##_schema
#define SCHEMA_NAMES(self, ...) extern const struct text_list self##_names
#endif

/* Declares `enum T` and `T_names`, from (CONSTANT, "name") tuples. The first is the default. */
#define SCHEMA_ENUM(self, ...) \
    enum self { SCHEMA_EACH(SCHEMA_ENUM_CONSTANT, self, __VA_ARGS__) }; \
    SCHEMA_NAMES(self, SCHEMA_EACH(SCHEMA_ENUM_NAME, self, __VA_ARGS__))

/* Declares `T_schema` for a struct that is declared elsewhere. */
#define SCHEMA_DESCRIBE(self, ...) \
    SCHEMA_TABLE(self, false, false, SCHEMA_EACH(SCHEMA_FIELD, self, __VA_ARGS__))

/* Declares `struct T`, `struct T_list` and `T_schema`, from (KIND, field, argument) tuples. */
#define SCHEMA_STRUCT(self, ...) \
    struct self { SCHEMA_EACH(SCHEMA_MEMBER, self, __VA_ARGS__) }; \
    DECLARE_LIST(self); \
    SCHEMA_DESCRIBE(self, __VA_ARGS__)

/*
 * The same for a request, of which nothing may be ignored. Its last field is the text `unknown`, in
 * which the decoder describes the first field, enum name or variant, at any depth, that it lacks.
 */
#define SCHEMA_UNKNOWN (TEXT, unknown, MAX_NAME_BYTES)
#define SCHEMA_STRICT_STRUCT(self, ...) \
    struct self { SCHEMA_EACH(SCHEMA_MEMBER, self, __VA_ARGS__, SCHEMA_UNKNOWN) }; \
    DECLARE_LIST(self); \
    SCHEMA_TABLE(self, false, true, SCHEMA_EACH(SCHEMA_FIELD, self, __VA_ARGS__, SCHEMA_UNKNOWN))

/* As SCHEMA_STRUCT for one of several structs, from (CONSTANT, field, struct); and `enum T_kind`. */
#define SCHEMA_UNION(self, NONE, ...) \
    enum self##_kind { NONE, SCHEMA_EACH(SCHEMA_VARIANT_CONSTANT, self, __VA_ARGS__) }; \
    struct self { \
        enum self##_kind kind; \
        union { SCHEMA_EACH(SCHEMA_VARIANT_MEMBER, self, __VA_ARGS__) }; \
    }; \
    DECLARE_LIST(self); \
    SCHEMA_TABLE(self, true, false, SCHEMA_EACH(SCHEMA_VARIANT_FIELD, self, __VA_ARGS__))
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
