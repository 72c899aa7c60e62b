/* Questions about nodes that any layer may ask. */
#include "coordinator/core/state/nodes.h"
#include "coordinator/core/state/state.h"

struct node *node_find(const struct coordinator *core, struct id id)
{
    return AS_NODE(catalog_find(&core->nodes.catalog, id));
}

const char *node_address(const struct coordinator *core, const struct node *node)
{
    bool known_to_others = node->spec->beside_head && *core->nodes.head_address;
    return known_to_others ? core->nodes.head_address : node->address;
}

bool node_has_successor(const struct coordinator *core, const struct node *node)
{
    return catalog_find_name(&core->nodes.catalog, node->entry.name) != &node->entry;
}

bool node_is_reachable(const struct node *node)
{
    return node->session.reconciled && !node->silent;
}

bool nodes_check_instances(const struct coordinator *core, const struct resource_list *request,
                           struct error *error)
{
    EACH (resource, *request)
        if (fleet_has_devices(core->nodes.fleet, resource->name) &&
            !instance_amount_check(resource, error))
            return false;
    return true;
}

void node_add_parting(struct node *node, const struct parting_record *record)
{
    struct parting *parting = NEW(struct parting);
    parting->record = schema_must_clone(&parting_record_schema, record);
    HASH_ADD_KEYPTR(hh, node->partings, &parting->record->bundle, sizeof(record->bundle), parting);
}

void node_drop_parting(struct node *node, struct parting *parting)
{
    assert(node->partings && !node->partings->hh.prev);
    HASH_DELETE(hh, node->partings, parting);
    free(parting->record);
    free(parting);
}
