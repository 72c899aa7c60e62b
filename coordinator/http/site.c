/* A handler for each path, and the check of the key before those that need one. */
#include "coordinator/http/site.h"

#include "common/clock.h"
#include "coordinator/http/details.h"
#include "coordinator/http/files.h"
#include "coordinator/http/output.h"
#include "coordinator/http/process.h"

static enum MHD_Result send_fixed(struct MHD_Connection *connection, unsigned status,
                                  const char *type, const char *text)
{
    struct MHD_Response *response = response_make(type, text, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return send_fixed(connection, status, TYPE_TEXT, why);
}

static const char *argument(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name) ?: "";
}

static struct visitor suspend(const struct site *site, struct MHD_Connection *connection)
{
    MHD_suspend_connection(connection);
    return (struct visitor){connection, site->wake};
}

static enum MHD_Result answer_with_metrics(struct site *site, struct MHD_Connection *connection)
{
    if (clock_now().steady_us >= site->metrics_fresh_until_us) {
        struct coordinator *core = site->source.settled_core(site->source.context);
        if (!core)
            return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "This head does not lead.\n");
        int64_t before_us = process_thread_time_us();
        if (site->metrics)
            MHD_destroy_response(site->metrics);
        process_measure(site->source.process);
        site->metrics =
            response_make("text/plain; version=0.0.4; charset=utf-8",
                          metrics_text(core, site->source.process), MHD_RESPMEM_MUST_FREE);
        site->metrics_fresh_until_us =
            clock_now().steady_us + (process_thread_time_us() - before_us) * KEEP_FACTOR;
    }
    return MHD_queue_response(connection, MHD_HTTP_OK, site->metrics);
}

static enum MHD_Result answer_with_output(struct site *site, struct MHD_Connection *connection,
                                          struct dashboard_pass pass)
{
    if (!pass.shows_output)
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "This needs the address that 'gangway dashboard --personal' prints.\n");
    const char *job = argument(connection, "job");
    char *end;
    unsigned long rank = strtoul(argument(connection, "rank"), &end, 10);
    if (!name_check(job, "job", NULL) || *end || rank >= MAX_BUNDLES)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "Give job=NAME, and maybe rank=NUMBER.\n");
    output_read(site->source.askers, pass.principal, job, (uint32_t)rank,
                suspend(site, connection));
    return MHD_YES;
}

static enum MHD_Result answer_with_details(struct site *site, struct MHD_Connection *connection,
                                           struct dashboard_pass pass)
{
    const char *job = argument(connection, "job");
    const char *node = argument(connection, "node");
    if (!name_check(*job ? job : node, "job or node", NULL))
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "Give job=NAME or node=NAME.\n");
    struct operation show = *job ? (struct operation){OPERATION_JOB_SHOW, .job_show = {job}}
                                 : (struct operation){OPERATION_NODE_SHOW, .node_show = {node}};
    details_read(site->source.askers, &site->chores, pass, &show, suspend(site, connection));
    return MHD_YES;
}

static enum MHD_Result answer_with_overview(struct site *site, struct MHD_Connection *connection,
                                            struct dashboard_pass pass)
{
    (void)pass;
    const char *sought = argument(connection, "search");
    if (strlen(sought) > MAX_NAME_BYTES + strlen("\"\""))
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "That is longer than any name.\n");
    overviews_get(&site->overviews, sought, suspend(site, connection));
    return MHD_YES;
}

static enum MHD_Result answer_with_charts(struct site *site, struct MHD_Connection *connection,
                                          struct dashboard_pass pass)
{
    (void)pass;
    printing_answer(&site->chores, &charts_schema,
                    recorder_charts(&site->recorder) ?: &(struct charts){0},
                    suspend(site, connection));
    return MHD_YES;
}

static enum MHD_Result answer_with_file(struct MHD_Connection *connection, const char *path)
{
    const struct page_file *file = page_file_find(path);
    return file ? send_fixed(connection, MHD_HTTP_OK, file->type, file->text)
                : refuse(connection, MHD_HTTP_NOT_FOUND,
                         "There is no such page. 'gangway dashboard' prints the addresses.\n");
}

static enum MHD_Result answer_with_page(struct site *site, struct MHD_Connection *connection,
                                        struct dashboard_pass pass)
{
    (void)site, (void)pass;
    return answer_with_file(connection, "/");
}

/* The cluster's own key asks as the administrator, and opens no output. */
static bool read_key(const struct site *site, const char *key, struct dashboard_pass *pass)
{
    *pass = (struct dashboard_pass){CLUSTER_PRINCIPAL, .shows_output = false};
    return dashboard_key_matches(&site->key, key) ||
           (dashboard_pass_read(site->source.credentials, key, pass) &&
            site->source.admits(site->source.context, pass->principal));
}

static const struct {
    const char *path;
    enum MHD_Result (*answer)(struct site *, struct MHD_Connection *, struct dashboard_pass);
} NEEDING_A_KEY[] = {
    {"/", answer_with_page},
    {"/overview.json", answer_with_overview},
    {"/details.json", answer_with_details},
    {"/charts.json", answer_with_charts},
    {"/output.txt", answer_with_output},
};

enum MHD_Result site_answer(struct site *site, struct MHD_Connection *connection,
                            const char *method, const char *path)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                      "The dashboard is read-only: make changes with the gangway command.\n");
    if (strcmp(path, "/metrics") == 0)
        return answer_with_metrics(site, connection);
    for (size_t i = 0; i < COUNT_OF(NEEDING_A_KEY); i++) {
        if (strcmp(path, NEEDING_A_KEY[i].path) != 0)
            continue;
        struct dashboard_pass pass;
        return read_key(site, argument(connection, "key"), &pass)
                   ? NEEDING_A_KEY[i].answer(site, connection, pass)
                   : refuse(connection, MHD_HTTP_FORBIDDEN,
                            "This needs the cluster's read-only key. "
                            "Run 'gangway dashboard', and open the address that it prints.\n");
    }
    /* The page's style and scripts are the same for every cluster. */
    return answer_with_file(connection, path);
}

void site_open(struct site *site, const char *folder)
{
    site->chores.loop = site->source.askers->loop;
    overviews_open(&site->overviews, &site->source, &site->chores);
    recorder_open(&site->recorder, &site->source, &site->chores, folder);
}

void site_close(struct site *site)
{
    askers_give_up(site->source.askers);
    chores_finish(&site->chores);
    overviews_close(&site->overviews);
    recorder_close(&site->recorder);
    if (site->metrics)
        MHD_destroy_response(site->metrics);
}
