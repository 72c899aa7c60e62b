/* Opens libcurl, and looks up the functions that the gateway calls. */
#include "coordinator/shell/etcd/curl_library.h"

#include <dlfcn.h>

struct curl_library curl;

#define FOUND(name) (curl.name = (__typeof__(curl.name))dlsym(library, "curl_" #name)) &&

bool curl_library_load(struct error *error)
{
    void *library = dlopen(CURL_FILE, CURL_BINDING);
    if (!(library && CURL_FUNCTIONS(FOUND) true))
        return fail(error, ERROR_FAILED,
                    "--etcd needs libcurl (%s): install it, on Debian as libcurl3-gnutls",
                    dlerror());
    CURLcode result = curl.global_init(CURL_GLOBAL_DEFAULT);
    return result == CURLE_OK ||
           fail(error, ERROR_FAILED, "libcurl cannot start: %s", curl.easy_strerror(result));
}
