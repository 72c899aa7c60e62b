add_unit_tests(transport transport)
