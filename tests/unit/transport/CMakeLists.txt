add_unit_tests(transport tls_engine transport)

# Clients dial with nng's own TLS engine, and the daemons with ours.
add_test(NAME transport-with-engine COMMAND test-transport)
set(leaks LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/leaks.supp)
set_tests_properties(transport PROPERTIES ENVIRONMENT ${leaks})
set_tests_properties(transport-with-engine PROPERTIES ENVIRONMENT "${leaks};WITH_TLS_ENGINE=1")
