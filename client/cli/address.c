/* `gangway address`: where other machines would find a head that is started here. */
#include "client/cli/commands.h"
#include "client/cli/own_address.h"
#include "client/cli/print.h"

static int run_address(struct invocation *invocation)
{
    struct address address = {0};
    guess_own_address(&address);
    if (flag_given(invocation, "json")) {
        json_t *result = json_pack("{s:s}", "host", address.host);
        print_json(result);
        json_decref(result);
    } else {
        print_line("%s", address.host);
    }
    return EXIT_DONE;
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
