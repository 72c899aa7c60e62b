add_unit_tests(store store)
