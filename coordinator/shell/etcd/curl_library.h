/*
 * libcurl, loaded only by a head that uses etcd. It brings some thirty libraries with it, which
 * would slow the start of every other head.
 */
#pragma once

#include "common/error.h"

#define CURL_DISABLE_TYPECHECK /* its macros would stand in for the pointers below */
#include <curl/curl.h>

#define CURL_FUNCTIONS(EACH_ONE)  \
    EACH_ONE(easy_cleanup)        \
    EACH_ONE(easy_getinfo)        \
    EACH_ONE(easy_init)           \
    EACH_ONE(easy_setopt)         \
    EACH_ONE(easy_strerror)       \
    EACH_ONE(global_init)         \
    EACH_ONE(multi_add_handle)    \
    EACH_ONE(multi_assign)        \
    EACH_ONE(multi_cleanup)       \
    EACH_ONE(multi_info_read)     \
    EACH_ONE(multi_init)          \
    EACH_ONE(multi_remove_handle) \
    EACH_ONE(multi_setopt)        \
    EACH_ONE(multi_socket_action)

/* After curl_library_load, `curl.easy_init` is curl_easy_init, and so on. */
#define CURL_POINTER(name) __typeof__(curl_##name) *(name);
extern struct curl_library {
    CURL_FUNCTIONS(CURL_POINTER)
} curl;

bool curl_library_load(struct error *error);
