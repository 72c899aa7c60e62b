/* HTTP/1.0 has no chunks: a response is its head, and all that follows until the connection ends.
 */
#include "coordinator/http/raw.h"

#include "common/memory.h"
#include "protocol/codec.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define END_OF_HEAD "\r\n\r\n"

struct fetch {
    ev_io readable;
    struct buffer response;
    raw_done *done;
    void *context;
};

static void on_readable(struct ev_loop *loop, ev_io *readable, int events)
{
    (void)events;
    struct fetch *fetch = CONTAINER_OF(readable, struct fetch, readable);
    uint8_t piece[64 << 10];
    ssize_t size = read(readable->fd, piece, sizeof(piece));
    if (size > 0 && !buffer_append(&fetch->response, (struct bytes){piece, (size_t)size}))
        out_of_memory();
    if (size > 0 || (size < 0 && errno == EAGAIN))
        return;
    ev_io_stop(loop, readable);
    close(readable->fd);
    fetch->done(fetch->context, buffer_bytes(&fetch->response));
    buffer_free(&fetch->response);
    free(fetch);
}

void raw_fetch(struct ev_loop *loop, int descriptor, const char *target, raw_done *done,
               void *context)
{
    if (dprintf(descriptor, "GET %s HTTP/1.0" END_OF_HEAD, target) < 0)
        shutdown(descriptor, SHUT_RDWR);
    struct fetch *fetch = NEW(struct fetch);
    *fetch = (struct fetch){.done = done, .context = context};
    ev_io_init(&fetch->readable, on_readable, descriptor, EV_READ);
    ev_io_start(loop, &fetch->readable);
}

static const uint8_t *end_of_head(struct bytes response)
{
    return response.size ? memmem(response.data, response.size, END_OF_HEAD, strlen(END_OF_HEAD))
                         : NULL;
}

unsigned raw_status(struct bytes response)
{
    const uint8_t *end = end_of_head(response);
    const char *space = end ? memchr(response.data, ' ', (size_t)(end - response.data)) : NULL;
    unsigned status = 0;
    for (int i = 1; space && i <= 3 && space[i] >= '0' && space[i] <= '9'; i++)
        status = 10 * status + (unsigned)(space[i] - '0');
    return status >= MHD_HTTP_OK ? status : 0;
}

void raw_queue(struct MHD_Connection *connection, struct bytes response)
{
    size_t head_size = (size_t)(end_of_head(response) - response.data);
    size_t skipped = head_size + strlen(END_OF_HEAD);
    struct MHD_Response *made = MHD_create_response_from_buffer(
        response.size - skipped, (void *)(response.data + skipped), MHD_RESPMEM_MUST_COPY);
    char *head = strndup((const char *)response.data, head_size);
    if (!made || !head)
        out_of_memory();
    char *rest;
    strtok_r(head, "\r\n", &rest);
    for (char *value; (value = strtok_r(NULL, "\r\n", &rest));) {
        const char *name = strsep(&value, ":");
        if (value && strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) != 0)
            MHD_add_response_header(made, name, value + strspn(value, " "));
    }
    MHD_queue_response(connection, raw_status(response), made);
    MHD_destroy_response(made);
    free(head);
}
