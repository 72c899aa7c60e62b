add_unit_tests(placement placement)
