add_executable(bench-agents agents.c bare_agent.c)
target_link_libraries(bench-agents PRIVATE inert_machine transport)

add_executable(bench-cores cores.c bare_agent.c)
target_link_libraries(bench-cores PRIVATE coordinator_core inert_machine)

add_executable(bench-placement placement.c ../unit/placement/cluster.c ../unit/placement/workloads.c)
target_link_libraries(bench-placement PRIVATE placement)

add_executable(bench-sweep sweep.c)
target_link_libraries(bench-sweep PRIVATE libgangway)

# All that run.sh needs.
add_custom_target(bench)
add_dependencies(bench bench-agents bench-cores bench-sweep
                 gangway gangway-agent gangway-coordinator gangway-supervisor libgangway python_package)
