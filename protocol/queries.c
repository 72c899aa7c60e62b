/* What coordinator and agent both need to know of a query. */
#include "protocol/queries.h"

struct id question_job(const struct question *question)
{
    switch (question->kind) {
    case QUESTION_READ_OUTPUT:
        return question->read_output.job;
    case QUESTION_WRITE_INPUT:
        return question->write_input.job;
    case QUESTION_SEND_SIGNAL:
        return question->send_signal.job;
    case QUESTION_POST_NOTE:
        return question->post_note.job;
    case QUESTION_READ_NOTES:
        return question->read_notes.job;
    default:
        return (struct id){{0}};
    }
}
