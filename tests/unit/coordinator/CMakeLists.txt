add_subdirectory(world)
add_unit_tests(coordinator test_world)
