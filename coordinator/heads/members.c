/* The register of heads: who there is, who is heard, and how much of the log each one holds. */
#include "common/random.h"
#include "coordinator/heads/state.h"

#define REGISTER_PERIOD_US SECOND_US
#define HEARD_US (4 * SECOND_US)
#define AWAITED_US (60 * SECOND_US) /* the log is kept for a head that is only being restarted */
#define FORGOTTEN_US (3600 * SECOND_US)

enum {
    MOST_MEMBERS = 64,
};

static const char *member_key(struct election *election, const char *address)
{
    return arena_format(&election->scratch, MEMBER_KEYS "%s", address);
}

static int64_t silence_us(const struct election *election, const struct member *member)
{
    return election->now.steady_us - member->heard_us;
}

bool member_is_other(const struct election *election, const struct member *member)
{
    return strcmp(member->address, election->options.address) != 0;
}

bool member_is_heard(const struct election *election, const struct member *member)
{
    return silence_us(election, member) < HEARD_US;
}

void members_ask(struct election *election, struct etcd_operation_list *operations)
{
    if (election->now.steady_us >= election->register_us) {
        election->register_us = election->now.steady_us + REGISTER_PERIOD_US;
        struct member_record own = {.needs_copy = election->follower.needs_copy,
                                    .beat = random_between(&election->random, 1, INT32_MAX)};
        if (!own.needs_copy)
            own.position = election->replica.position;
        request_add(election, operations,
                    (struct etcd_operation){
                        ETCD_PUT, member_key(election, election->options.address),
                        .value = value_encode(&member_record_schema, &own, &election->scratch)});
    }
    request_add(election, operations,
                (struct etcd_operation){ETCD_GET, MEMBER_KEYS, .range_end = MEMBER_KEYS_END});
}

static int64_t heard_us(const struct election *election, const char *address, int64_t beat)
{
    EACH (known, election->members)
        if (strcmp(known->address, address) == 0 && known->record.beat == beat)
            return known->heard_us;
    return election->now.steady_us;
}

void members_note(struct election *election, const struct etcd_answer *answer)
{
    __typeof__(election->members) members = {0};
    EACH (pair, answer->pairs) {
        struct member_record record;
        if (strncmp(pair->key, MEMBER_KEYS, strlen(MEMBER_KEYS)) != 0 ||
            strlen(pair->key) > MOST_ADDRESS_BYTES || members.count == MOST_MEMBERS ||
            !member_decode(pair->value, &election->scratch, &record))
            continue;
        const char *address = pair->key + strlen(MEMBER_KEYS);
        VECTOR_PUSH(members, (struct member){must_copy_text(address), record,
                                             heard_us(election, address, record.beat)});
    }
    members_free(election);
    election->members = members;
    if (!answer_value(answer, member_key(election, election->options.address)).size)
        election->register_us = 0;
}

void members_forget(struct election *election, struct etcd_operation_list *operations)
{
    EACH (member, election->members) {
        if (member_is_other(election, member) && silence_us(election, member) > FORGOTTEN_US) {
            request_add(
                election, operations,
                (struct etcd_operation){ETCD_DELETE, .key = member_key(election, member->address)});
            return;
        }
    }
}

uint32_t members_ahead(const struct election *election)
{
    uint32_t count = 0;
    EACH (member, election->members)
        count += member_is_other(election, member) &&
                 position_compare(member->record.position, election->replica.position) > 0;
    return count;
}

/*
 * Behind what this head and another hold, and behind every head that may yet come for it. But a
 * full etcd would stop the cluster, so past the limit the others must copy.
 */
int64_t members_trim_offset(const struct election *election)
{
    int64_t own = election->replica.position.offset;
    int64_t furthest = 0;
    int64_t slowest = own;
    EACH (member, election->members) {
        if (!member_is_other(election, member))
            continue;
        furthest = MAX(furthest, member->record.position.offset);
        if (silence_us(election, member) < AWAITED_US)
            slowest = MIN(slowest, member->record.position.offset);
    }
    return MAX(MIN(furthest, slowest), own - election->options.most_log_bytes);
}

void members_free(struct election *election)
{
    EACH (member, election->members)
        free(member->address);
    VECTOR_FREE(election->members);
}
