add_unit_tests(overview test_world)
