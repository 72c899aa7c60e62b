/* The agenda of things that will happen, the clocks, chance, and the trace. */
#include "common/random.h"
#include "protocol/json.h"
#include "tests/sim/sim.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_WALL_MS INT64_C(1800000000000)

enum {
    MOST_DRIFT_PPM = 20000,
    MOST_STEPS = 2000000,
};

struct world world;
struct coverage coverage;
bool tracing;

struct planned {
    int64_t when_us;
    uint64_t number;
    struct place *place;
    action *act;
    void *subject;
    int64_t detail;
};

static VECTOR(struct planned) agenda;
static uint64_t happenings;
static const struct place *current_place;

static bool is_before(const struct planned *a, const struct planned *b)
{
    return a->when_us != b->when_us ? a->when_us < b->when_us : a->number < b->number;
}

static void plan(struct planned happening)
{
    VECTOR_PUSH(agenda, happening);
    uint32_t at = agenda.count - 1;
    for (; at > 0 && is_before(&happening, &agenda.items[(at - 1) / 2]); at = (at - 1) / 2)
        agenda.items[at] = agenda.items[(at - 1) / 2];
    agenda.items[at] = happening;
}

static struct planned take_first(void)
{
    struct planned first = agenda.items[0];
    struct planned last = agenda.items[--agenda.count];
    uint32_t at = 0;
    for (uint32_t child; (child = 2 * at + 1) < agenda.count; at = child) {
        child +=
            child + 1 < agenda.count && is_before(&agenda.items[child + 1], &agenda.items[child]);
        if (!is_before(&agenda.items[child], &last))
            break;
        agenda.items[at] = agenda.items[child];
    }
    agenda.items[at] = last;
    return first;
}

void after(int64_t delay_us, struct place *place, action *act, void *subject, int64_t detail)
{
    plan((struct planned){world.now_us + MAX(delay_us, 0), happenings++, place, act, subject,
                          detail});
}

void run_for(int64_t duration_us)
{
    int64_t end_us = world.now_us + duration_us;
    while (agenda.count && agenda.items[0].when_us <= end_us) {
        struct planned happening = take_first();
        world.now_us = happening.when_us;
        if (happening.place && happening.place->paused_until_us > world.now_us) {
            after(happening.place->paused_until_us - world.now_us, happening.place, happening.act,
                  happening.subject, happening.detail);
            continue;
        }
        require(++world.steps < MOST_STEPS, "something spins: %d steps were not enough",
                MOST_STEPS);
        current_place = happening.place;
        happening.act(happening.subject, happening.detail);
    }
    world.now_us = end_us;
}

void world_clear_agenda(void)
{
    VECTOR_FREE(agenda);
    happenings = 0;
}

int64_t between(int64_t low, int64_t high)
{
    return random_between(&world.random, low, high);
}

bool chance(int percent)
{
    return between(0, 99) < percent;
}

struct id new_id(void)
{
    uint64_t halves[2];
    halves[0] = random_next(&world.random);
    halves[1] = random_next(&world.random);
    struct id id;
    memcpy(id.bytes, halves, sizeof(halves));
    return id;
}

void place_init(struct place *place, const char *kind, uint32_t number)
{
    *place = (struct place){.turn_us = NEVER_US};
    place->clock_offset_us = between(1, SECONDS(1000));
    place->drift_ppm = between(-MOST_DRIFT_PPM, MOST_DRIFT_PPM);
    snprintf(place->name, sizeof(place->name), number ? "%s%u" : "%s", kind, number);
}

static int64_t steady_us_at(const struct place *place, int64_t world_us)
{
    return place->clock_offset_us + world_us * (1000000 + place->drift_ppm) / 1000000;
}

struct instant place_now(const struct place *place)
{
    int64_t steady_us = steady_us_at(place, world.now_us);
    return (struct instant){steady_us,
                            FIRST_WALL_MS + place->wall_offset_ms + steady_us / MILLISECOND_US};
}

int64_t place_world_us(const struct place *place, int64_t steady_us)
{
    if (steady_us <= place->clock_offset_us)
        return 0;
    if (steady_us > SECONDS(1000000))
        return NEVER_US;
    return (steady_us - place->clock_offset_us) * 1000000 / (1000000 + place->drift_ppm) + 1;
}

void place_turn_by(struct place *place, int64_t world_us, action *turn, void *subject)
{
    world_us = MAX(world_us, world.now_us + 1);
    if (world_us >= place->turn_us)
        return;
    place->turn_us = world_us;
    after(world_us - world.now_us, place, turn, subject, world_us);
}

void trace_line(const struct place *place, const char *format, ...)
{
    place = place ? place : current_place;
    printf("%10.6f  %-8s ", (double)world.now_us / SECOND_US, place ? place->name : "");
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

static bool is_heartbeat(const struct message *message)
{
    switch (message->kind) {
    case MESSAGE_AGENT_POLL:
        return !message->agent_poll.reports.count;
    case MESSAGE_ORDERS:
        return !message->orders.commands.count;
    case MESSAGE_CLIENT_POLL:
        return !message->client_poll.calls.count;
    case MESSAGE_RESULTS:
        return !message->results.items.count;
    default:
        return message->kind == MESSAGE_BEACON;
    }
}

/* Leaves out what is empty or zero, and shortens ids, so that a message fits a line or two. */
static bool prune(json_t *value)
{
    const char *key;
    json_t *inner;
    void *next;
    size_t index;
    struct id id;
    if (json_is_string(value) && id_parse(json_string_value(value), &id))
        json_string_set(value, id_short_text(id).text);
    json_array_foreach (value, index, inner)
        prune(inner);
    json_object_foreach_safe (value, next, key, inner) {
        if (prune(inner))
            json_object_del(value, key);
    }
    return json_is_null(value) || json_is_false(value) ||
           (json_is_number(value) && json_number_value(value) == 0) ||
           (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value));
}

void trace_message(const struct place *place, const char *what, struct bytes bytes)
{
    if (!tracing)
        return;
    struct arena arena = {0};
    struct envelope envelope;
    if (message_decode(bytes, &arena, &envelope, NULL) && !is_heartbeat(&envelope.body)) {
        json_t *json = schema_to_json(&message_schema, &envelope.body);
        prune(json);
        char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
        trace_line(place, "%s %s", what, text);
        free(text);
        json_decref(json);
    }
    arena_clear(&arena);
}

void broken(const char *format, ...)
{
    printf("%10.6f  BROKEN after %llu steps: ", (double)world.now_us / SECOND_US,
           (unsigned long long)world.steps);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    _exit(EXIT_FAILURE);
}
