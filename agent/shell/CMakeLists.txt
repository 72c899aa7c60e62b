add_executable(gangway-agent
  identity_file.c
  input.c
  main.c
  network.c
  node.c
  output.c
  purger.c
  rank_locks.c
  ranks.c
  sentinel.c
)
target_link_libraries(gangway-agent PRIVATE agent_core agent_hardware supervision transport
                                            external::ev Threads::Threads)
add_dependencies(gangway-agent gangway-supervisor)
install(TARGETS gangway-agent)
