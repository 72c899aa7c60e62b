add_unit_tests(client client_core merge)
target_link_options(test-client PRIVATE LINKER:--wrap=route_send)
