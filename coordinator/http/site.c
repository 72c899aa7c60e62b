#include "coordinator/http/site.h"

#include "common/clock.h"
#include "common/memory.h"
#include "coordinator/core/report/overview.h"
#include "coordinator/http/files.h"
#include "coordinator/http/process.h"
#include "protocol/json.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* A document is kept this many times as long as it took to make, which bounds its share of the
     * loop. */
    KEEP_FACTOR = 30,
    OVERVIEW_KEEP_MS = 500, /* at least */
};

static const struct {
    const char *name;
    const char *value;
} HEADERS[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"}, /* the key is in the page's address */
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"},
    {"Connection", "close"}, /* so that a connection's deadline is that of one request */
};

static struct MHD_Response *make_response(const char *type, const char *text,
                                          enum MHD_ResponseMemoryMode mode)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, mode);
    bool made = response && MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; made && i < COUNT_OF(HEADERS); i++)
        made = MHD_add_response_header(response, HEADERS[i].name, HEADERS[i].value);
    if (!made)
        out_of_memory();
    return response;
}

static enum MHD_Result send_fixed(struct MHD_Connection *connection, unsigned status,
                                  const char *type, const char *text)
{
    struct MHD_Response *response = make_response(type, text, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return send_fixed(connection, status, "text/plain; charset=utf-8", why);
}

static struct MHD_Response *make_overview(struct site *site, struct coordinator *core)
{
    (void)site;
    struct overview *overview = overview_take(core);
    json_t *json = schema_to_json(&overview_schema, overview);
    char *text = json ? json_dumps(json, JSON_DUMP_FLAGS | JSON_COMPACT) : NULL;
    if (!text)
        out_of_memory();
    json_decref(json);
    free(overview);
    return make_response("application/json", text, MHD_RESPMEM_MUST_FREE);
}

static struct MHD_Response *make_metrics(struct site *site, struct coordinator *core)
{
    process_measure(site->source.process);
    return make_response("text/plain; version=0.0.4; charset=utf-8",
                         metrics_text(core, site->source.process), MHD_RESPMEM_MUST_FREE);
}

/* Connections that are still sending the response hold references of their own. */
static void drop(struct document *document)
{
    if (document->response)
        MHD_destroy_response(document->response);
    *document = (struct document){0};
}

static struct MHD_Response *fresh(struct site *site, struct document *document,
                                  struct MHD_Response *(*make)(struct site *, struct coordinator *),
                                  int64_t keep_ms)
{
    if (clock_now().steady_us < document->fresh_until_us)
        return document->response;
    drop(document);
    struct coordinator *core = site->source.settled_core(site->source.context);
    int64_t before_us = process_thread_time_us();
    document->response = make(site, core);
    int64_t cost_us = process_thread_time_us() - before_us;
    document->fresh_until_us =
        clock_now().steady_us + MAX(keep_ms * MILLISECOND_US, cost_us * KEEP_FACTOR);
    return document->response;
}

static const char *argument(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name) ?: "";
}

static bool has_pass(const struct site *site, struct MHD_Connection *connection,
                     struct dashboard_pass *pass)
{
    return dashboard_pass_read(site->source.credentials, argument(connection, "key"), pass) &&
           site->source.admits(site->source.context, pass->principal);
}

static bool has_key(const struct site *site, struct MHD_Connection *connection)
{
    return dashboard_key_matches(&site->key, argument(connection, "key")) ||
           has_pass(site, connection, &(struct dashboard_pass){0});
}

void site_queue_text(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        make_response("text/plain; charset=utf-8", text, MHD_RESPMEM_MUST_COPY);
    MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
}

static enum MHD_Result answer_with_output(const struct site *site,
                                          struct MHD_Connection *connection)
{
    struct dashboard_pass pass;
    if (!has_pass(site, connection, &pass) || !pass.shows_output)
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "This needs the address that 'gangway dashboard --personal' prints.\n");
    const char *job = argument(connection, "job");
    char *end;
    unsigned long rank = strtoul(argument(connection, "rank"), &end, 10);
    if (!name_check(job, "job", NULL) || *end || rank >= MAX_BUNDLES)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "Give job=NAME, and maybe rank=NUMBER.\n");
    MHD_suspend_connection(connection);
    output_read(site->source.readers, pass.principal, job, (uint32_t)rank, site->resume,
                connection);
    return MHD_YES;
}

enum MHD_Result site_answer(struct site *site, struct MHD_Connection *connection,
                            const char *method, const char *path)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                      "The dashboard is read-only: make changes with the gangway command.\n");
    if (strcmp(path, "/metrics") == 0)
        return MHD_queue_response(connection, MHD_HTTP_OK,
                                  fresh(site, &site->metrics, make_metrics, 0));

    if (strcmp(path, "/output.txt") == 0)
        return answer_with_output(site, connection);

    /* The page's style and scripts are the same for every cluster, so they need no key. */
    bool is_overview = strcmp(path, "/overview.json") == 0;
    if ((is_overview || strcmp(path, "/") == 0) && !has_key(site, connection))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "This needs the cluster's read-only key. "
                      "Run 'gangway dashboard', and open the address that it prints.\n");
    if (is_overview)
        return MHD_queue_response(connection, MHD_HTTP_OK,
                                  fresh(site, &site->overview, make_overview, OVERVIEW_KEEP_MS));

    const struct page_file *file = page_file_find(path);
    return file ? send_fixed(connection, MHD_HTTP_OK, file->type, file->text)
                : refuse(connection, MHD_HTTP_NOT_FOUND,
                         "There is no such page. 'gangway dashboard' prints the addresses.\n");
}

void site_free(struct site *site)
{
    drop(&site->overview);
    drop(&site->metrics);
}
