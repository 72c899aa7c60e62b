add_executable(bench-agents agents.c bare_agent.c)
target_link_libraries(bench-agents PRIVATE inert_machine transport)

add_executable(bench-cores cores.c bare_agent.c)
target_link_libraries(bench-cores PRIVATE coordinator_core inert_machine)

add_executable(bench-placement placement.c ../unit/placement/cluster.c ../unit/placement/workloads.c)
target_link_libraries(bench-placement PRIVATE placement)

# All that run.sh needs.
add_custom_target(bench)
add_dependencies(bench bench-agents bench-cores
                 gangway gangway-agent gangway-coordinator gangway-supervisor libgangway python_package)
