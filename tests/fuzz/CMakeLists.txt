# The targets are always compiled, so that they keep up with the code; GANGWAY_FUZZ links them.
add_library(fuzz_script STATIC mutate.c script.c)
target_link_libraries(fuzz_script PUBLIC test_world)

function(add_fuzzer name)
  add_library(fuzz_${name} OBJECT ${name}.c)
  target_link_libraries(fuzz_${name} PUBLIC ${ARGN})
  if(GANGWAY_FUZZ)
    add_executable(fuzz-${name})
    target_link_libraries(fuzz-${name} PRIVATE fuzz_${name})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

add_fuzzer(agent fuzz_script)
add_fuzzer(coordinator fuzz_script)
add_fuzzer(store fuzz_script)
add_fuzzer(parsers heads agent_hardware mpi_contract parse credentials log_formats core_state)

# Taken singly: they are parts of a program, or their libraries are slow to build.
target_sources(fuzz_parsers PRIVATE
  etcd_values.c
  ${PROJECT_SOURCE_DIR}/agent/supervisor/files.c
  ${PROJECT_SOURCE_DIR}/agent/supervisor/kernel_file.c
  ${PROJECT_SOURCE_DIR}/protocol/transport/address.c
  ${PROJECT_SOURCE_DIR}/protocol/transport/address_list.c
)
