add_executable(bench-agents agents.c bare_agent.c)
target_link_libraries(bench-agents PRIVATE inert_machine transport)

add_library(bare_cluster STATIC bare_agent.c bare_cluster.c)
target_link_libraries(bare_cluster PUBLIC coordinator_core inert_machine)

add_executable(bench-cores cores.c)
target_link_libraries(bench-cores PRIVATE bare_cluster)

add_executable(bench-faults faults.c)
target_link_libraries(bench-faults PRIVATE bare_cluster protocol_json)

add_executable(bench-fragmentation fragmentation.c)
target_link_libraries(bench-fragmentation PRIVATE bare_cluster)

add_executable(bench-placement placement.c ../unit/placement/cluster.c ../unit/placement/workloads.c)
target_link_libraries(bench-placement PRIVATE placement)

add_library(philly STATIC philly.c)
target_link_libraries(philly PUBLIC bare_cluster)

add_executable(bench-shares shares.c)
target_link_libraries(bench-shares PRIVATE philly)

add_executable(bench-backfill backfill.c textbook.c ../unit/placement/cluster.c)
target_link_libraries(bench-backfill PRIVATE philly)

add_executable(bench-charges charges.c)
target_link_libraries(bench-charges PRIVATE store)

add_executable(bench-sweep sweep.c)
target_link_libraries(bench-sweep PRIVATE libgangway)

# All that run.sh needs.
add_custom_target(bench)
add_dependencies(bench bench-agents bench-backfill bench-charges bench-cores bench-faults
  bench-fragmentation bench-shares bench-sweep
  gangway gangway-agent gangway-coordinator gangway-supervisor libgangway python_package)
