/* Signing takes milliseconds, and a job's ranks start together, so the newest token is kept. */
#include "agent/shell/job_token.h"

#include "protocol/credentials/credentials.h"

const char *job_token(const char *cluster_token, struct id job, struct arena *arena,
                      struct error *error)
{
    static struct credentials *cluster;
    static struct arena kept;
    static struct id newest_job;
    static const char *newest;
    if (!cluster && !(cluster = credentials_derive(cluster_token, error)))
        return NULL;
    if (!newest || !id_equal(job, newest_job)) {
        arena_clear(&kept);
        newest = credentials_issue(cluster, (struct principal){PRINCIPAL_JOB, job}, &kept, error);
        newest_job = job;
    }
    return newest ? arena_format(arena, "%s", newest) : NULL;
}
