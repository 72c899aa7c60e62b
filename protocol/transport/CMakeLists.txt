# Connections between the coordinator and its agents and clients.
add_subdirectory(nng)

add_library(transport STATIC
  address.c
  address_list.c
  backup_file.c
  channel.c
  dial.c
  forks.c
  inbox.c
  link.c
  local.c
  route.c
  runtime.c
  server.c
  stream.c
  thread.c
  tls_engine.c
)
target_link_libraries(transport PUBLIC credentials protocol external::ev external::nng Threads::Threads)
