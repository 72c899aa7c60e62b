# Connections between the coordinator and its agents and clients.
add_library(transport STATIC
  address.c
  census.c
  channel.c
  dial.c
  endpoint.c
  inbox.c
  link.c
  local.c
  runtime.c
  server.c
  strays.c
  stream.c
  task_gate.c
  thread.c
  upgrade_guard.c
)
target_link_libraries(transport PUBLIC
  credentials protocol external::ev external::nng Threads::Threads)

# Apart, so that libgangway does not load GnuTLS.
add_library(tls_engine STATIC tls_engine.c)
target_link_libraries(tls_engine PUBLIC transport external::gnutls)

# Replacements for what nng calls in the C library. For the programs: a library cannot bring them.
add_library(stand_ins OBJECT stand_ins/getaddrinfo.c stand_ins/sysconf.c)
target_link_libraries(stand_ins PUBLIC common ${CMAKE_DL_LIBS})

include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES external::nng)
check_symbol_exists(nng_init_set_parameter nng/nng.h NNG_CAPS_THREADS)
if(NNG_CAPS_THREADS)
  target_compile_definitions(transport PRIVATE NNG_CAPS_THREADS)
endif()
