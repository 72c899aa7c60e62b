#include "protocol/credentials/tls_library.h"

#include <dlfcn.h>
#include <pthread.h>

struct tls_library gnutls;

#define FOUND(name) (gnutls.name = (__typeof__(gnutls.name))dlsym(library, "gnutls_" #name)) &&

static bool load(struct error *error)
{
    void *library = dlopen(GNUTLS_FILE, RTLD_LAZY);
    if (!(library && TLS_FUNCTIONS(FOUND) true))
        return fail(error, ERROR_FAILED, "cannot load GnuTLS (%s): install it", dlerror());
    /* Never undone, so that GnuTLS does not shut down under a handshake when the program exits. */
    int result = gnutls.global_init();
    return result == 0 ||
           fail(error, ERROR_FAILED, "GnuTLS cannot start: %s", gnutls.strerror(result));
}

bool tls_library_load(struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    pthread_mutex_lock(&lock);
    bool result = loaded = loaded || load(error);
    pthread_mutex_unlock(&lock);
    return result;
}
