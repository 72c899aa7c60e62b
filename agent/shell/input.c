#include "agent/shell/input.h"

#include "common/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool input_open(struct input *input, int *reader, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(error, ERROR_FAILED, "cannot make a pipe for standard input: %m");
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *reader = ends[0];
    input_take_over(input, ends[1], 0);
    return true;
}

void input_take_over(struct input *input, int pipe, int64_t offset)
{
    input->pipe = pipe;
    input->offset = offset;
    ev_io_set(&input->room, pipe, EV_WRITE);
}

void input_close(struct input *input, struct ev_loop *loop)
{
    if (input->pipe < 0)
        return;
    ev_io_stop(loop, &input->room);
    close(input->pipe);
    input->pipe = -1;
}

struct input_taken input_write(struct input *input, struct ev_loop *loop,
                               const struct write_input *request)
{
    if (input->pipe < 0 || request->offset < 0 || request->offset > input->offset)
        return (struct input_taken){input->offset, input->pipe < 0};

    int64_t end = request->offset + (int64_t)request->data.size;
    bool broken = false;
    if (input->offset < end) {
        ssize_t count = write(input->pipe, request->data.data + (input->offset - request->offset),
                              (size_t)(end - input->offset));
        broken = count < 0 && errno == EPIPE;
        if (count > 0) {
            input->offset += count;
            pipe_widen_for_flood(input->pipe, (size_t)count, (uint64_t)input->offset);
        }
    }
    if (broken || (request->end && input->offset == end))
        input_close(input, loop);
    else if (input->offset < end)
        ev_io_start(loop, &input->room);
    return (struct input_taken){input->offset, input->pipe < 0};
}
