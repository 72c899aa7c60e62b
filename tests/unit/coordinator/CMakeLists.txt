add_subdirectory(world)
add_unit_tests(coordinator test_world)
target_compile_definitions(test-coordinator PRIVATE
  STORED_FIELDS="${CMAKE_CURRENT_SOURCE_DIR}/stored_fields.txt")
