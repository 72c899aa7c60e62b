#define SCHEMA_TABLES
#include "agent/shell/restart.h"

#include "agent/shell/head_call.h"
#include "agent/supervisor/board.h"
#include "common/daemon/folder.h"
#include "common/daemon/log_file.h"
#include "common/log.h"
#include "protocol/credentials/credentials.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    REJOIN_PATIENCE_S = 10,
};

const struct state_format node_state_format = {&handed_node_schema, .version = 1,
                                               .oldest_version = 1};

struct handed_node *restart_pack(const struct agent_settings *settings, int lifeline,
                                 struct parcel *parcel)
{
    struct handed_node *handed = ARENA_NEW(&parcel->arena, struct handed_node, 1);
    handed->settings = *settings;
    handed->lock = (uint32_t)parcel_keep(parcel, daemon_folder_lock());
    handed->lifeline = (uint32_t)parcel_keep(parcel, lifeline);
    parcel->format = &node_state_format;
    parcel->state = handed;
    return handed;
}

/* A poll from an unknown node is dismissed and changes nothing, and the answer names the cluster.
 */
static bool reaches_cluster(const struct agent_settings *settings, struct id cluster,
                            struct arena *arena, struct error *error)
{
    struct envelope answer;
    return head_call(settings, id_random(), &(struct message){.kind = MESSAGE_AGENT_POLL}, arena,
                     &answer, error) &&
           (id_equal(answer.sender, cluster) ||
            fail(error, ERROR_REFUSED, "the coordinator at %s is that of another cluster",
                 settings->address));
}

/*
 * All that can go wrong with taking over, as far as a child can tell. A node that lost touch with
 * its head for good would be declared dead, so that is among it, unless it is out of touch already.
 */
static bool could_take_over(const struct handed_node *handed, bool has_new_address,
                            struct arena *arena, struct error *error)
{
    const struct handed_agent *agent = handed->agent;
    struct program supervisor;
    return agent && ranks_can_take_over(&agent->ranks, error) &&
           agent_take_over(&agent->core, &(struct agent_options){0}, &(struct agent_io){0},
                           error) &&
           program_find(&supervisor, SUPERVISOR_PROGRAM, error) &&
           credentials_derive(handed->settings.token, error) &&
           (!(agent->in_session || has_new_address) ||
            reaches_cluster(&handed->settings, agent->core.identity.seen.cluster, arena, error));
}

struct handed_node *restart_arrive(const struct arrival *arrival, struct arena *arena)
{
    struct handed_node *handed = ARENA_NEW(arena, struct handed_node, 1);
    struct error error = {ERROR_INVALID, "it was handed no agent"};
    if (!arrival_read_state(arrival, &node_state_format, arena, handed, &error))
        arrival_fail(arrival, &error);
    struct agent_settings *settings = &handed->settings;
    const char *address = arrival->handover.request.address;
    bool has_new_address = *address && strcmp(address, settings->address) != 0;
    if (has_new_address && arrival->kind != ARRIVAL_RETURN)
        settings->address = address;
    if (arrival->kind == ARRIVAL_TRIAL) {
        if (!could_take_over(handed, has_new_address, arena, &error))
            arrival_fail(arrival, &error);
        arrival_pass_trial();
    }
    daemon_adopt_folder_lock((int)handed->lock);
    /* No rank is to die for the sake of a log. */
    daemon_open_log(settings->folder, "agent.log", settings->foreground, NULL);
    return handed;
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct restart_debt *debt = CONTAINER_OF(timer, struct restart_debt, patience);
    restart_confirm(debt->caller,
                    debt->awaits_sentinel
                        ? "its sentinel does not respond, and will follow when it does"
                        : "it has not rejoined yet: its agent.log may say why");
}

void restart_settle(struct restart_debt *debt, struct ev_loop *loop, const struct arrival *arrival,
                    int lifeline)
{
    debt->caller = arrival_settle(arrival);
    if (arrival->kind == ARRIVAL_RETURN)
        return;
    log_info("agent " GANGWAY_VERSION " has taken over");
    debt->awaits_sentinel = restart_send_request(lifeline, &arrival->handover.request);
    if (debt->awaits_sentinel)
        kill(getppid(), RESTART_SIGNAL);
    ev_now_update(loop);
    ev_timer_init(&debt->patience, on_patience_over, REJOIN_PATIENCE_S, 0);
    ev_timer_start(loop, &debt->patience);
}

void restart_answer_when_due(struct restart_debt *debt, struct ev_loop *loop, bool alive,
                             const struct error *link_error)
{
    if (!ev_is_active(&debt->patience) || debt->awaits_sentinel || !(alive || link_error->code))
        return;
    ev_timer_stop(loop, &debt->patience);
    struct error trouble;
    error_set(&trouble, ERROR_UNREACHABLE, "it has not rejoined yet: %s", link_error->message);
    restart_confirm(debt->caller, alive ? NULL : trouble.message);
}

/* It executes the very file that the agent runs, which has proved itself. */
void restart_follow_agent(struct agent_settings *settings, pid_t agent, int lifeline,
                          struct arena *arena)
{
    struct restart_request request;
    if (!restart_read_request(lifeline, arena, &request))
        return;
    if (*request.address)
        settings->address = request.address;
    struct parcel parcel = {0};
    struct error error;
    restart_pack(settings, lifeline, &parcel)->agent_pid = (uint32_t)agent;
    handover_execute(arena_format(arena, "/proc/%d/exe", agent), &request, -1, &parcel, &error);
    parcel_free(&parcel);
    log_warning("the sentinel stays as it was: %s", error.message);
    restart_tell_agent(lifeline);
}

void restart_tell_agent(int lifeline)
{
    board_nudge(lifeline);
}
