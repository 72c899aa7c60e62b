add_executable(bench-placement placement.c ../unit/placement/cluster.c ../unit/placement/workloads.c)
target_link_libraries(bench-placement PRIVATE placement)
