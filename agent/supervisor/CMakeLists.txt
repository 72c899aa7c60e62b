# What the agent and the supervisor share.
add_library(supervision STATIC
  board.c
  descriptors.c
  kernel_file.c
  login.c
  process_tree.c
)
target_link_libraries(supervision PUBLIC protocol)

# One runs beside each rank, so it links as little as it can.
add_executable(gangway-supervisor
  command.c
  failsafe.c
  files.c
  graceful_stop.c
  main.c
  meter.c
  private_folder.c
  process_memory.c
  program.c
  pump.c
  rank_cgroup.c
  spawner.c
)
target_link_libraries(gangway-supervisor PRIVATE purger supervision Threads::Threads util)
# Symbols are bound once in a spawner, and not again in each of its copies.
target_link_options(gangway-supervisor PRIVATE -Wl,-z,now)
install(TARGETS gangway-supervisor)
