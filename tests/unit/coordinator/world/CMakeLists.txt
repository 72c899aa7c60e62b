add_library(memory_disk STATIC disk.c)
target_link_libraries(memory_disk PUBLIC coordinator_core)

# Without Check, so that the fuzzers can use it too.
add_library(test_world STATIC
  client.c
  health.c
  machine.c
  world.c
)
target_link_libraries(test_world PUBLIC memory_disk inert_machine parse)
