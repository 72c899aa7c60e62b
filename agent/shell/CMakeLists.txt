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
  ranks_handover.c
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

# The agent finds it from its own place, in the build folder as in an installation.
set(site share/gangway/python)
set(sitecustomize ${PROJECT_BINARY_DIR}/${site}/sitecustomize.py)
configure_file(mpi_sitecustomize.py ${sitecustomize} COPYONLY)
set_property(SOURCE mpi_variables.c PROPERTY COMPILE_DEFINITIONS SITECUSTOMIZE_FOLDER="${site}")
install(FILES ${sitecustomize} DESTINATION ${site})
if(SKBUILD)
  install(FILES ${sitecustomize} DESTINATION ${SKBUILD_DATA_DIR}/${site} COMPONENT wheel)
endif()

add_executable(gangway-agent main.c)
target_link_libraries(gangway-agent PRIVATE agent_shell)
add_dependencies(gangway-agent gangway-gpu-watcher gangway-mpi gangway-supervisor)
install(TARGETS gangway-agent)
