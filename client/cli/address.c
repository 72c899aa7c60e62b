/* `gangway address`: where other machines would find a head that is started here. */
#include "client/cli/commands.h"
#include "client/cli/own_address.h"
#include "client/cli/view.h"

static int run_address(struct invocation *invocation)
{
    struct address address = {0};
    guess_own_address(&address);
    return print_fact(invocation, "host", address.host, address.host);
}

const struct command address_command = {
    .name = "address",
    .summary = "Print the IP address that a head on this machine has by default",
    .details = "It is that of the default route. 'start --head' takes another from --bind or\n"
               "--node-ip-address.",
    .example = "ssh head1 gangway address",
    .flags = {json_flags},
    .run = run_address,
};
