add_library(agent_shell STATIC
  identity_file.c
  input.c
  network.c
  node.c
  node_folder.c
  output.c
  purger.c
  rank_locks.c
  ranks.c
  sentinel.c
  survivors.c
  token_file.c
)
target_link_libraries(agent_shell PUBLIC agent_core agent_hardware start_messages supervision
                                         transport external::ev Threads::Threads)

add_executable(gangway-agent main.c)
target_link_libraries(gangway-agent PRIVATE agent_shell)
add_dependencies(gangway-agent gangway-supervisor)
install(TARGETS gangway-agent)
