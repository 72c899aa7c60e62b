#define SCHEMA_TABLES
#include "coordinator/shell/standby/messages.h"

enum {
    MAP_OF_ONE = 0x81, /* in msgpack; an envelope is an array */
};

bool is_head_message(struct bytes bytes)
{
    return bytes.size && bytes.data[0] == MAP_OF_ONE;
}

static struct buffer encoded(const struct head_message *message)
{
    struct buffer buffer = {0};
    codec_must_encode(&head_message_schema, message, &buffer);
    return buffer;
}

void head_message_send(struct link *link, const struct head_message *message)
{
    struct buffer buffer = encoded(message);
    link_send(link, buffer_bytes(&buffer));
    buffer_free(&buffer);
}

void head_message_answer(struct server *server, uint32_t connection,
                         const struct head_message *message)
{
    struct buffer buffer = encoded(message);
    server_answer(server, connection, buffer_bytes(&buffer));
    buffer_free(&buffer);
}
