/*
 * Follows each GPU through NVML's samples: whether it works, who uses it, and whether its last user
 * has given its memory back.
 *
 * Users are told apart by time, since NVML's process ids mean nothing in a container. What is on a
 * GPU while no rank has it is an outsider's. What comes while a rank has it counts as the rank's.
 */
#include "agent/core/state.h"

#include "common/log.h"

#include <sys/param.h>

/* A busy driver can keep a call waiting for seconds, and a fault costs a job its attempt. */
#define ANSWER_PATIENCE_US (30 * SECOND_US)
#define FIRST_ANSWER_PATIENCE_US (60 * SECOND_US)
#define RETURN_PATIENCE_US (30 * SECOND_US)

/* NVML waits while the driver unpins a program's memory. With an H100, that did 16 GiB a second. */
#define LEAST_UNPINNED_PER_SECOND (INT64_C(4) << 30)

/* What the driver itself takes varies. */
#define RETURN_SLACK_BYTES (INT64_C(512) << 20)

enum {
    /* In a container NVML may list no process at all. Then this share of the memory shows one. */
    OUTSIDER_DIVISOR = 10,
};

static struct watched_gpu *find(const struct agent *agent, uint32_t position)
{
    EACH (gpu, agent->health.gpus)
        if (gpu->position == position)
            return gpu;
    return NULL;
}

static const char *id_of(const struct agent *agent, const struct watched_gpu *gpu)
{
    return devices_find(&agent->spec->devices, RESOURCE_GPU)->ids.items[gpu->position];
}

static bool uses(const struct held_lease *lease, const struct watched_gpu *gpu)
{
    return indices_hold(&lease->gpus, gpu->position);
}

/* Whoever holds a lease without a rank uses its GPUs from a process of their own. */
static bool is_in_use(const struct agent *agent, const struct watched_gpu *gpu)
{
    for (const struct held_lease *lease = agent->leases; lease; lease = lease->hh.next)
        if (lease->report.status == LEASE_RUNNING && uses(lease, gpu) &&
            !chain_holds(&agent->starts, &lease->in_starts))
            return true;
    return false;
}

static bool is_leased(const struct agent *agent, const struct watched_gpu *gpu)
{
    for (const struct held_lease *lease = agent->leases; lease; lease = lease->hh.next)
        if (lease->report.status != LEASE_ENDED && uses(lease, gpu))
            return true;
    return false;
}

static bool owes_answer(const struct watched_gpu *gpu)
{
    return gpu->sample.question < gpu->asked;
}

static void ask(struct agent *agent, struct watched_gpu *gpu)
{
    gpu->watched = true;
    gpu->asked = ++agent->health.questions;
    agent->health.io.ask_gpu(agent->health.io.context, gpu->position, gpu->asked);
}

/* Forgets all that was measured. */
static void leave(struct agent *agent, struct watched_gpu *gpu, enum gpu_condition condition)
{
    if (gpu->watched)
        agent->health.io.leave_gpu(agent->health.io.context, gpu->position);
    *gpu = (struct watched_gpu){gpu->position, condition, .closed = gpu->closed};
}

void agent_gpu_failed(struct agent *agent, uint32_t position, const char *why)
{
    struct watched_gpu *gpu = find(agent, position);
    log_error("GPU %s has failed: %s", id_of(agent, gpu), why);
    leave(agent, gpu, GPU_REPORTED);
    finding_set(gpu->fault, why);
    findings_report(agent);
}

void agent_gpu_stalled(struct agent *agent, uint32_t position, const char *why)
{
    struct watched_gpu *gpu = find(agent, position);
    if (*gpu->stall)
        return;
    log_warning("GPU %s is in doubt: %s", id_of(agent, gpu), why);
    finding_set(gpu->stall, why);
    findings_report(agent);
}

static bool lists(const struct gpu_sample *sample, uint32_t pid)
{
    for (uint32_t i = 0; i < sample->process_count; i++)
        if (sample->processes[i].pid == pid)
            return true;
    return false;
}

static bool lists_a_gone_process(const struct gpu_sample *sample)
{
    for (uint32_t i = 0; i < sample->process_count; i++)
        if (sample->processes[i].life == LIFE_GONE)
            return true;
    return false;
}

static bool shows_an_unlisted_user(const struct gpu_sample *sample)
{
    return sample->unlisted_bytes > sample->total_bytes / OUTSIDER_DIVISOR;
}

/*
 * A process that runs is no ended rank's. One that cannot be looked up is none either, in time.
 * The same holds for memory on a GPU that has never been seen idle.
 */
static bool is_given_back(const struct watched_gpu *gpu)
{
    const struct gpu_sample *sample = &gpu->sample;
    for (uint32_t i = 0; i < sample->process_count && !gpu->return_overdue; i++)
        if (sample->processes[i].life == LIFE_UNKNOWN &&
            !(gpu->has_idle && lists(&gpu->idle, sample->processes[i].pid)))
            return false;
    if (lists_a_gone_process(sample))
        return false;
    if (!gpu->has_idle)
        return gpu->return_overdue || !shows_an_unlisted_user(sample);
    return sample->unlisted_bytes <= gpu->idle.unlisted_bytes + RETURN_SLACK_BYTES;
}

static void end_return(struct watched_gpu *gpu)
{
    gpu->returning = gpu->return_overdue = false;
    gpu->return_due_us = 0;
}

/* While a rank has the GPU, its outsiders can only become fewer. */
static struct gpu_sample what_is_left_of_idle(const struct watched_gpu *gpu)
{
    struct gpu_sample left = gpu->idle;
    left.process_count = 0;
    left.unlisted_bytes = MIN(left.unlisted_bytes, gpu->sample.unlisted_bytes);
    for (uint32_t i = 0; i < gpu->idle.process_count; i++)
        if (lists(&gpu->sample, gpu->idle.processes[i].pid))
            left.processes[left.process_count++] = gpu->idle.processes[i];
    return left;
}

/* True if that is news for the coordinator. */
static bool set_idle(struct watched_gpu *gpu, struct gpu_sample idle)
{
    bool has_outsider = idle.process_count || shows_an_unlisted_user(&idle);
    bool news = has_outsider != gpu->has_outsider || idle.process_count != gpu->idle.process_count;
    for (uint32_t i = 0; i < idle.process_count; i++)
        news |= !lists(&gpu->idle, idle.processes[i].pid);
    gpu->idle = idle;
    gpu->has_outsider = has_outsider;
    return news;
}

static bool judge_sample(struct agent *agent, struct watched_gpu *gpu)
{
    const struct gpu_sample *sample = &gpu->sample;
    if (is_in_use(agent, gpu)) {
        end_return(gpu);
        /* Without a sample from before the rank, nothing speaks of an outsider. */
        return gpu->has_outsider && set_idle(gpu, what_is_left_of_idle(gpu));
    }
    /* A rank may have ended just before the first look, under this agent or its predecessor. */
    gpu->returning |= !gpu->has_idle || lists_a_gone_process(sample);
    if (!gpu->returning || is_given_back(gpu)) {
        end_return(gpu);
        gpu->has_idle = true;
        return set_idle(gpu, *sample);
    }
    if (gpu->return_overdue) {
        struct sentence why = {0};
        sentence_add(&why, "its last user's memory was not given back within %s (%lld MiB in use)",
                     duration_text(RETURN_PATIENCE_US / MILLISECOND_US).text,
                     (long long)(sample->used_bytes.value >> 20));
        agent_gpu_failed(agent, gpu->position, why.text);
        return false;
    }
    /* It may as well be an outsider, and other GPUs are better meanwhile. */
    return !gpu->has_idle && !lists_a_gone_process(sample) && set_idle(gpu, *sample);
}

void agent_gpu_sampled(struct agent *agent, uint32_t position, const struct gpu_sample *sample)
{
    struct watched_gpu *gpu = find(agent, position);
    bool news = *gpu->stall;
    *gpu->stall = '\0';
    gpu->answer_due_us = 0;
    gpu->overtime_us = (struct maybe_int){0};
    gpu->sample = *sample;
    /* One from before the newest question may show a rank that has ended since. */
    if (!owes_answer(gpu))
        news |= judge_sample(agent, gpu);
    if (news)
        findings_report(agent);
}

void gpus_take_verdicts(struct agent *agent, const struct gpu_verdicts *verdicts)
{
    bool news = false;
    EACH (gpu, agent->health.gpus) {
        enum gpu_condition condition = gpu->condition;
        gpu->closed = indices_hold(&verdicts->closed, gpu->position);
        if (indices_hold(&verdicts->faulty, gpu->position))
            condition = GPU_DRAINED;
        else if (*gpu->fault && indices_hold(&verdicts->spared, gpu->position))
            condition = gpu->condition = GPU_SPARED;
        else if (condition != GPU_REPORTED)
            condition = GPU_SOUND;
        if (condition != gpu->condition) {
            leave(agent, gpu, condition);
            news = true;
        }
    }
    if (news)
        findings_report(agent);
}

void gpus_note_end(struct agent *agent, const struct held_lease *lease)
{
    EACH (gpu, agent->health.gpus) {
        /* Just after a restart, a sound one is not watched yet. */
        if ((gpu->watched || gpu->condition == GPU_SOUND) && uses(lease, gpu)) {
            end_return(gpu);
            gpu->returning = true;
            ask(agent, gpu);
        }
    }
}

void gpus_measure(const struct agent *agent, const struct held_lease *lease,
                  struct rank_usage *usage)
{
    int64_t gauged = 0;
    int64_t sum = 0;
    EACH (gpu, agent->health.gpus) {
        const struct gpu_sample *sample = &gpu->sample;
        if (!uses(lease, gpu) || *gpu->stall)
            continue;
        gauged += sample->utilization.set;
        sum += sample->utilization.value;
        usage->idle_gpus += sample->utilization.set && sample->utilization.value == 0;
        usage->gpu_memory.set |= sample->used_bytes.set;
        usage->gpu_memory.value += sample->used_bytes.value;
    }
    if (gauged)
        usage->gpu_utilization = (struct maybe_int){true, (sum + gauged / 2) / gauged};
}

bool gpus_are_ready(const struct agent *agent, const struct held_lease *lease)
{
    EACH (gpu, agent->health.gpus)
        if (uses(lease, gpu) && gpu->condition != GPU_SPARED &&
            (!gpu->watched || owes_answer(gpu) || gpu->returning))
            return false;
    return true;
}

bool gpus_have_answered(const struct agent *agent, int64_t question)
{
    EACH (gpu, agent->health.gpus)
        if (gpu->sample.question < MIN(gpu->asked, question))
            return false;
    return true;
}

/* One that is drained and idle is let go of, so that it can be reset or its driver replaced. */
static void watch_or_leave(struct agent *agent, struct watched_gpu *gpu)
{
    bool wanted = gpu->condition == GPU_SOUND &&
                  (!gpu->closed || gpu->returning || owes_answer(gpu) || is_leased(agent, gpu));
    if (wanted && !gpu->watched) {
        ask(agent, gpu);
    } else if (!wanted && (gpu->watched || *gpu->stall || gpu->has_outsider)) {
        leave(agent, gpu, gpu->condition);
        findings_report(agent);
    }
}

static int64_t await_answer(struct agent *agent, struct watched_gpu *gpu, int64_t now_us)
{
    if (!*gpu->stall && !owes_answer(gpu))
        return NEVER_US;
    int64_t patience_us = gpu->sample.question ? ANSWER_PATIENCE_US : FIRST_ANSWER_PATIENCE_US;
    gpu->answer_due_us = gpu->answer_due_us ?: now_us + patience_us;
    if (now_us >= gpu->answer_due_us && !gpu->overtime_us.set) {
        int64_t taken = agent->health.io.memory_taken(agent->health.io.context);
        gpu->overtime_us = (struct maybe_int){true, taken / LEAST_UNPINNED_PER_SECOND * SECOND_US};
        gpu->answer_due_us += gpu->overtime_us.value;
    }
    if (now_us < gpu->answer_due_us)
        return gpu->answer_due_us;
    struct sentence why = {0};
    sentence_add(&why, "%s, for %s", *gpu->stall ? gpu->stall : "NVML does not answer",
                 duration_text((patience_us + gpu->overtime_us.value) / MILLISECOND_US).text);
    agent_gpu_failed(agent, gpu->position, why.text);
    return NEVER_US;
}

static int64_t await_return(struct agent *agent, struct watched_gpu *gpu, int64_t now_us)
{
    /* A driver that is stalled may be giving that very memory back, so such time does not count. */
    if (gpu->stalled_us && gpu->return_due_us)
        gpu->return_due_us += now_us - gpu->stalled_us;
    gpu->stalled_us = *gpu->stall ? now_us : 0;
    if (!gpu->returning || gpu->return_overdue || *gpu->stall)
        return NEVER_US;
    gpu->return_due_us = gpu->return_due_us ?: now_us + RETURN_PATIENCE_US;
    if (now_us < gpu->return_due_us)
        return gpu->return_due_us;
    gpu->return_overdue = true;
    ask(agent, gpu);
    return NEVER_US;
}

int64_t gpus_turn(struct agent *agent, struct instant now)
{
    int64_t due_us = NEVER_US;
    EACH (gpu, agent->health.gpus) {
        watch_or_leave(agent, gpu);
        int64_t return_us = await_return(agent, gpu, now.steady_us);
        int64_t answer_us = await_answer(agent, gpu, now.steady_us);
        due_us = MIN(due_us, MIN(return_us, answer_us));
    }
    return due_us;
}
