add_unit_tests(protocol protocol)
