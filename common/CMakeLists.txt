add_library(common STATIC
  amount.c
  arena.c
  chain.c
  clock.c
  error.c
  id.c
  labels.c
  ledger.c
  log.c
  memory.c
  pipes.c
  resources.c
  text.c
)
target_link_libraries(common PUBLIC external::uthash m)

# A daemon's start, lock and log. Apart, so that the cores cannot link them.
add_library(daemon STATIC daemon/folder.c daemon/log_file.c daemon/start.c)
target_link_libraries(daemon PUBLIC common)

add_library(site_command STATIC daemon/site_command.c)
target_link_libraries(site_command PUBLIC daemon external::ev)
