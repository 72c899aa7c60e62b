#include "coordinator/shell/standby/roster.h"

#include "protocol/heads.h"

#include <string.h>

void roster_publish(struct server *server, const char *self, const struct election_view *view,
                    bool serves)
{
    struct head_view items[MAX_HEADS] = {
        {self, serves ? HEAD_LEADER : HEAD_STANDBY, serves ? "" : view->trouble}};
    struct heads list = {self, {items, 1}, view->trouble, view->in_outage};
    /* Where there are too many, those that are heard come first. */
    for (int heard = 1; heard >= 0; heard--) {
        EACH (head, view->heads) {
            if (head->is_heard != heard || strcmp(head->address, self) == 0 ||
                list.items.count == MAX_HEADS)
                continue;
            bool leads = !serves && strcmp(head->address, view->leader) == 0;
            items[list.items.count++] =
                (struct head_view){head->address, leads ? HEAD_LEADER : HEAD_STANDBY,
                                   !heard             ? "it is not heard"
                                   : head->needs_copy ? "it has yet to copy the store"
                                                      : ""};
        }
    }
    server_set_heads(server, &list);
}
