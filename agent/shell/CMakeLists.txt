add_library(purger STATIC purger.c)
target_link_libraries(purger PUBLIC common Threads::Threads)

add_library(agent_shell STATIC
  head_call.c
  health.c
  identity_file.c
  input.c
  job_token.c
  leftovers.c
  machine.c
  mpi.c
  mpi_variables.c
  network.c
  node.c
  node_folder.c
  output.c
  program.c
  rank_locks.c
  ranks.c
  restart.c
  sentinel.c
  starter.c
  subtree.c
  survivors.c
  text_file.c
  watch.c
)
target_link_libraries(agent_shell PUBLIC agent_core agent_hardware agent_output mpi_contract purger
                                         restart site_command start_messages supervision transport
                                         external::ev)

set(sitecustomize ${CMAKE_CURRENT_SOURCE_DIR}/mpi_sitecustomize.py)
set_source_files_properties(mpi_variables.c PROPERTIES
  COMPILE_DEFINITIONS SITECUSTOMIZE_FILE="${sitecustomize}" OBJECT_DEPENDS ${sitecustomize})

add_executable(gangway-agent main.c)
target_link_libraries(gangway-agent PRIVATE agent_shell)
add_dependencies(gangway-agent gangway-gpu-watcher gangway-mpi gangway-supervisor)
install(TARGETS gangway-agent)
