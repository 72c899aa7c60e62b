/* Where a user's rank finds its token: the agent makes the name, and the client trusts it. */
#pragma once

/* Not under /dev/shm, where systemd deletes a user's files when they log out. */
#define PRIVATE_FOLDER_PREFIX "/tmp/gangway-rank."
