/*
 * A route has a line for each address, and the user's requests go over the `current` one. While
 * that is trusted, no other is connected. Otherwise the route searches: it dials all the others,
 * one after another, and stays connected to standbys, which tell it at once when one takes over.
 *
 * A leader is trusted while it answers the question who leads, which is asked when its line has
 * been quiet. One that does not is left only for another that says that it leads, so a head that
 * is merely slow loses no peer.
 */
#include "protocol/transport/route.h"

#include "common/chain.h"
#include "common/id.h"
#include "common/random.h"
#include "protocol/transport/heads_notice.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Counted in ticks, so that a pause of this process is not taken for the head's silence. */
    TICK_MS = 200,
    ASK_TICKS = 5,
    DOUBT_TICKS = 7,
    STAGGER_MS = 50, /* the least start that one line has on the next */
    /* What part of a link's spread the first dials at another head are spread over. */
    AGENTS_SPREAD_DIVISOR = 2,
    CLIENTS_SPREAD_DIVISOR = 16,
};

struct line {
    struct route *route;
    struct chain_link among_lines;
    struct address address;
    struct link *link; /* NULL while it is not needed */
    bool up;
    struct link_ends ends;
    struct heads *heads; /* what the head last said on this connection */
    int quiet_ticks;
    struct error failure; /* of its last dial or connection, unless it is up */
};

struct route {
    struct ev_loop *loop;
    struct route_options options;
    struct address_list stated;
    struct address_list learnt; /* none of which is stated */
    struct address_list_text text;
    char *memory;
    struct chain lines;
    struct line *current;
    bool has_standbys; /* as far as is known */
    bool searching;
    uint32_t leaders_spread_ms; /* as the last leader told it */
    uint32_t spread_ms;         /* the part of that for a first dial */
    uint64_t random;
    ev_timer tick;
    bool in_handler;
    bool closed;
};

#define EACH_LINE(each, route) EACH_IN_CHAIN (each, (route)->lines, struct line, among_lines)

static void on_up(void *context, const struct link_ends *ends);
static void on_down(void *context, const struct error *why);
static void on_message(void *context, struct bytes bytes);
static void on_heads(void *context, const struct heads *heads);

/* ---- Lines ---- */

static void forget_connection(struct line *line)
{
    line->up = false;
    line->quiet_ticks = 0;
    free(line->heads);
    line->heads = NULL;
}

static void hang_up(struct line *line)
{
    link_close(line->link);
    line->link = NULL;
    line->failure.code = ERROR_NONE;
    forget_connection(line);
}

static void drop_line(struct line *line)
{
    hang_up(line);
    chain_remove(&line->route->lines, &line->among_lines);
    free(line);
}

static struct line *find_line(const struct route *route, const struct address *address)
{
    EACH_LINE (line, route)
        if (address_equal(&line->address, address))
            return line;
    return NULL;
}

static void add_lines(struct route *route, const struct address_list *addresses)
{
    for (uint32_t i = 0; i < addresses->count; i++) {
        const struct address *address = &addresses->items[i];
        struct line *line = find_line(route, address) ? NULL : calloc(1, sizeof(*line));
        if (!line)
            continue;
        line->route = route;
        line->address = *address;
        chain_append(&route->lines, &line->among_lines);
    }
}

static int64_t turn_in_crowd_ms(struct route *route)
{
    return random_between(&route->random, 0, route->spread_ms);
}

static void dial(struct line *line, int64_t within_ms)
{
    static const struct link_handlers HANDLERS = {on_up, on_down, on_message};
    struct route *route = line->route;
    if (line->link) {
        link_hurry(line->link, within_ms);
        return;
    }
    line->link = link_open(route->loop, &line->address, route->options.credentials,
                           CHANNEL_REQUESTS, &HANDLERS, line, &line->failure);
    if (!line->link)
        return;
    link_hear_of_heads(line->link, on_heads);
    link_postpone(line->link, within_ms);
    if (route->leaders_spread_ms)
        link_expect_crowd(line->link, route->leaders_spread_ms);
    if (route->options.is_client)
        link_prefer_local(line->link);
}

static void ask_who_leads(struct line *line)
{
    link_send(line->link, (struct bytes){&(uint8_t){HEADS_MARK}, 1});
}

/* ---- The list of heads ---- */

static void list_addresses(struct route *route)
{
    struct address_list all = route->stated;
    for (uint32_t i = 0; i < route->learnt.count; i++)
        address_list_add(&all, &route->learnt.items[i]);
    route->text = address_list_text(&all);
    EACH_LINE (line, route)
        if (!line->up && !address_list_holds(&all, &line->address))
            drop_line(line);
    add_lines(route, &all);
}

static void add_unless_stated(const struct route *route, struct address_list *learnt,
                              const struct address *address)
{
    if (!address_list_holds(&route->stated, address))
        address_list_add(learnt, address);
}

/* A standby may be behind, so only the leader's word takes an address away. */
static void learn(struct line *line)
{
    struct route *route = line->route;
    struct address_list learnt = line == route->current ? (struct address_list){0} : route->learnt;
    EACH (head, line->heads->items) {
        struct address address;
        if (address_parse(head->address, &address, NULL))
            add_unless_stated(route, &learnt, &address);
    }
    add_unless_stated(route, &learnt, &line->address);
    if (strcmp(address_list_text(&learnt).text, address_list_text(&route->learnt).text) == 0)
        return;
    route->learnt = learnt;
    list_addresses(route);
    if (route->memory)
        address_list_remember(route->memory, &route->stated.items[0], &learnt);
}

/* ---- Choosing the leader ---- */

static bool is_trusted(const struct line *line)
{
    return line->quiet_ticks < DOUBT_TICKS && !(line->heads && *line->heads->trouble);
}

/* The same head under another address is no way out, and leaving would break off a long message. */
static bool may_replace(const struct line *line, const struct line *current)
{
    if (line == current || !line->heads || !heads_sender_leads(line->heads))
        return false;
    return !current || (is_trusted(line) && !is_trusted(current) &&
                        !(current->heads && strcmp(line->heads->self, current->heads->self) == 0));
}

/* Dials each line that is at rest. Most of a crowd should shake hands with only one of them. */
static void search(struct route *route)
{
    int64_t after_ms = route->searching ? STAGGER_MS : 0;
    route->searching = true;
    EACH_LINE (line, route) {
        if (line->link)
            continue;
        dial(line, after_ms + turn_in_crowd_ms(route));
        after_ms += STAGGER_MS + 2 * (int64_t)route->spread_ms;
    }
}

static void end_search(struct route *route)
{
    route->searching = false;
    EACH_LINE (line, route)
        if (line != route->current)
            hang_up(line);
}

static void note_spread(struct route *route)
{
    route->leaders_spread_ms = link_spread_ms(route->current->link);
    route->spread_ms = route->leaders_spread_ms /
                       (route->options.is_client ? CLIENTS_SPREAD_DIVISOR : AGENTS_SPREAD_DIVISOR);
}

static void tell_down(struct route *route, struct error why)
{
    if (!route->closed)
        route->options.handlers->down(route->options.context, &why);
}

/* What was sent may be waiting there, so the connection is of no further use. */
static void leave_current(struct route *route, const char *cause)
{
    struct line *left = route->current;
    struct error why;
    error_set(&why, ERROR_UNREACHABLE, "the head at %s %s", address_text(&left->address).text,
              cause);
    note_spread(route);
    route->current = NULL;
    search(route);
    hang_up(left);
    tell_down(route, why);
}

static void adopt(struct route *route, struct line *line)
{
    if (route->current)
        leave_current(route, "has been replaced");
    route->current = line;
    if (line->heads) {
        route->has_standbys = line->heads->items.count > 0;
        learn(line);
    }
    if (!route->closed)
        route->options.handlers->up(route->options.context, &line->ends);
}

/* Every change ends with this. */
static void review(struct route *route)
{
    struct line *better = NULL;
    EACH_LINE (line, route)
        if (may_replace(line, route->current) && (!better || is_trusted(line)))
            better = line;
    if (better)
        adopt(route, better);
    if (route->current && is_trusted(route->current)) {
        end_search(route);
    } else {
        if (route->current)
            note_spread(route);
        search(route);
    }
    if (!route->has_standbys)
        ev_timer_stop(route->loop, &route->tick);
    else if (!ev_is_active(&route->tick))
        ev_timer_again(route->loop, &route->tick);
}

/* Once every line has had its say, the user hears the cause that tells most. */
static void report_failed_search(struct route *route)
{
    struct error why = {0};
    EACH_LINE (line, route) {
        if (line == route->current || (!line->heads && !line->failure.code))
            return;
        if (!why.code || line->failure.code == ERROR_TOKEN)
            why = line->failure;
    }
    if (!route_is_leaderless(route, &why) && why.code == ERROR_UNREACHABLE &&
        route->lines.count > 1)
        error_set(&why, why.code, "%.600s, nor any other of %.300s", why.message, route->text.text);
    tell_down(route, why);
}

/* ---- What the links tell ---- */

static struct route *enter(struct line *line)
{
    line->route->in_handler = true;
    return line->route;
}

static void destroy(struct route *route)
{
    ev_timer_stop(route->loop, &route->tick);
    EACH_LINE (line, route)
        drop_line(line);
    free(route->memory);
    free(route);
}

static void leave(struct route *route)
{
    route->in_handler = false;
    if (route->closed)
        destroy(route);
}

/* The only address is not asked first. Should that be a standby, it says so in place of an answer.
 */
static void on_up(void *context, const struct link_ends *ends)
{
    struct line *line = context;
    struct route *route = enter(line);
    line->up = true;
    line->ends = *ends;
    line->failure.code = ERROR_NONE;
    if (route->lines.count == 1 && !route->has_standbys)
        adopt(route, line);
    else
        ask_who_leads(line);
    review(route);
    leave(route);
}

static void hurry_next_line(struct route *route)
{
    EACH_LINE (line, route) {
        if (!line->up && !line->failure.code) {
            dial(line, turn_in_crowd_ms(route));
            return;
        }
    }
}

static void on_down(void *context, const struct error *why)
{
    struct line *line = context;
    struct route *route = enter(line);
    bool was_current = line == route->current;
    bool is_news = !line->failure.code;
    forget_connection(line);
    line->failure = *why;
    if (was_current) {
        note_spread(route);
        route->current = NULL;
        tell_down(route, *why);
    } else if (is_news) {
        hurry_next_line(route);
    }
    review(route);
    if (!was_current)
        report_failed_search(route);
    leave(route);
}

static void on_message(void *context, struct bytes bytes)
{
    struct line *line = context;
    struct route *route = enter(line);
    line->quiet_ticks = 0;
    if (line == route->current)
        route->options.handlers->message(route->options.context, bytes);
    leave(route);
}

static const char *leader_named(const struct heads *heads)
{
    const struct head_view *leader = heads ? heads_leader(heads) : NULL;
    return leader ? leader->address : "";
}

static void follow_standby(struct line *standby)
{
    struct route *route = standby->route;
    struct address address;
    struct line *named = address_parse(leader_named(standby->heads), &address, NULL)
                             ? find_line(route, &address)
                             : NULL;
    if (named && named != standby)
        dial(named, turn_in_crowd_ms(route));
}

static void on_heads(void *context, const struct heads *heads)
{
    struct line *line = context;
    struct heads *copy = schema_clone(&heads_schema, heads);
    if (!copy)
        return;
    struct route *route = enter(line);
    bool names_another = strcmp(leader_named(heads), leader_named(line->heads)) != 0;
    free(line->heads);
    line->heads = copy;
    line->quiet_ticks = 0;
    route->has_standbys |= heads->items.count > 0;
    learn(line);
    if (!heads_sender_leads(heads)) {
        if (names_another)
            follow_standby(line);
        if (line == route->current)
            leave_current(route, "does not lead");
    }
    review(route);
    report_failed_search(route);
    leave(route);
}

static void on_tick(struct ev_loop *loop, ev_timer *tick, int events)
{
    (void)events;
    struct route *route = CONTAINER_OF(tick, struct route, tick);
    ev_timer_again(loop, tick);
    route->in_handler = true;
    EACH_LINE (line, route)
        if (line->up && ++line->quiet_ticks == ASK_TICKS)
            ask_who_leads(line);
    review(route);
    leave(route);
}

/* ---- For its user ---- */

struct route *route_open(struct ev_loop *loop, const struct route_options *options,
                         struct error *error)
{
    struct route *route = calloc(1, sizeof(*route));
    if (!route) {
        error_set(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    route->loop = loop;
    route->options = *options;
    route->stated = *options->stated;
    memcpy(&route->random, id_random().bytes, sizeof(route->random));
    ev_timer_init(&route->tick, on_tick, 0, TICK_MS / 1000.0);
    if (options->memory && (route->memory = strdup(options->memory)))
        address_list_recall(route->memory, &route->stated.items[0], &route->learnt);
    list_addresses(route);
    search(route);
    EACH_LINE (line, route)
        if (line->link)
            return route;
    destroy(route);
    error_set(error, ERROR_NO_MEMORY, "out of memory");
    return NULL;
}

void route_send(struct route *route, struct bytes bytes)
{
    if (route->current)
        link_send(route->current->link, bytes);
}

struct link *route_subscribe(struct route *route, enum channel channel,
                             const struct link_handlers *handlers, void *context)
{
    return link_open(route->loop, &route->current->address, route->options.credentials, channel,
                     handlers, context, NULL);
}

const struct link *route_link(const struct route *route)
{
    return route->current ? route->current->link : NULL;
}

const struct address *route_address(const struct route *route)
{
    return route->current ? &route->current->address : NULL;
}

const struct heads *route_heads(const struct route *route)
{
    const struct heads *heads = route->current ? route->current->heads : NULL;
    return heads && heads->items.count ? heads : NULL;
}

const char *route_addresses(const struct route *route)
{
    return route->text.text;
}

bool route_is_leaderless(const struct route *route, struct error *why)
{
    if (route->current && is_trusted(route->current))
        return false;
    const struct heads *told = NULL;
    EACH_LINE (line, route)
        if (line->heads && (!told || (!*told->trouble && *line->heads->trouble)))
            told = line->heads;
    if (!told)
        return false;
    if (*told->trouble)
        error_set(why, ERROR_UNREACHABLE, "no head can serve, says the one at %s: %.700s",
                  told->self, told->trouble);
    else if (heads_leader(told))
        error_set(why, ERROR_UNREACHABLE, "the head at %s leads, but does not answer here",
                  leader_named(told));
    else
        error_set(why, ERROR_UNREACHABLE, "no head leads yet, says the one at %s", told->self);
    return true;
}

bool route_is_refused(const struct route *route)
{
    EACH_LINE (line, route)
        if (line->heads ? !line->heads->in_outage : !line->link || !link_is_refused(line->link))
            return false;
    return true;
}

void route_close(struct route *route)
{
    if (!route)
        return;
    route->closed = true;
    if (!route->in_handler)
        destroy(route);
}
