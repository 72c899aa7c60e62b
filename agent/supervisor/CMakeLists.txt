# What the agent and the supervisor share.
add_library(supervision STATIC
  board.c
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
)
target_link_libraries(gangway-supervisor PRIVATE purger supervision Threads::Threads util)
install(TARGETS gangway-supervisor)
