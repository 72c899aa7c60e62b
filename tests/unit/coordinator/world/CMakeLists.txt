# Without Check, so that the fuzzers can use it too.
add_library(test_world STATIC
  client.c
  disk.c
  machine.c
  world.c
)
target_link_libraries(test_world PUBLIC coordinator_core inert_machine parse)
