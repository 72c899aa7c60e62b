/* What the token turns into. Only the transport looks inside. */
#pragma once

#define CREDENTIALS_NAME "gangway"

/* Both in PEM. */
struct credentials {
    char key[512];
    char certificate[1024];
};
