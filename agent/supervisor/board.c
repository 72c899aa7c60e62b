#define SCHEMA_TABLES
#include "agent/supervisor/board.h"

#include "common/memory.h"
#include "protocol/codec.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

struct board *board_map(int descriptor)
{
    void *board = mmap(NULL, BOARD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return board == MAP_FAILED ? NULL : board;
}

struct board *board_create(const struct rank_orders *orders, int *descriptor, struct error *error)
{
    struct buffer buffer = {0};
    codec_must_encode(&rank_orders_schema, orders, &buffer);
    struct bytes bytes = buffer_bytes(&buffer);
    struct board *board = NULL;
    *descriptor = memfd_create("gangway-board", MFD_CLOEXEC);
    if (*descriptor >= 0 &&
        pwrite(*descriptor, bytes.data, bytes.size, BOARD_BYTES) == (ssize_t)bytes.size)
        board = board_map(*descriptor);
    if (board) {
        board->version = BOARD_VERSION;
        board->orders_size = (uint32_t)bytes.size;
    } else {
        error_set(error, ERROR_FAILED, "cannot share memory with a supervisor: %m");
        close(*descriptor);
    }
    buffer_free(&buffer);
    return board;
}

void board_close(struct board *board)
{
    munmap(board, BOARD_BYTES);
}

struct board *board_attach(int descriptor, struct arena *arena, struct rank_orders *orders,
                           struct error *error)
{
    struct board *board = board_map(descriptor);
    if (!board) {
        error_set(error, ERROR_INVALID, "an agent starts this program: use `gangway run`");
        return NULL;
    }
    if (board->version != BOARD_VERSION) {
        error_set(
            error, ERROR_VERSION,
            "its agent is of another release: install Gangway whole, and run `gangway restart`");
        return NULL;
    }
    size_t size = board->orders_size;
    uint8_t *data = must_resize(NULL, size, 1);
    bool read = (pread(descriptor, data, size, BOARD_BYTES) == (ssize_t)size ||
                 fail(error, ERROR_FAILED, "cannot read the agent's orders")) &&
                codec_decode(&rank_orders_schema, (struct bytes){data, size}, arena, orders, error);
    free(data);
    return read ? board : NULL;
}

void board_ask_signal(struct board *board, int signal)
{
    board->signals |= UINT64_C(1) << (signal - 1);
}

int board_take_signal(struct board *board)
{
    int signal = __builtin_ffsll((long long)board->signals);
    if (signal)
        board->signals &= ~(UINT64_C(1) << (signal - 1));
    return signal;
}

/* If the socket is full, the other side has nudges enough. */
void board_nudge(int socket)
{
    send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool board_take_nudges(int socket)
{
    char nudges[256];
    ssize_t count;
    do
        count = recv(socket, nudges, sizeof(nudges), MSG_DONTWAIT);
    while (count > 0);
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}
