add_unit_tests(client client_core merge)
