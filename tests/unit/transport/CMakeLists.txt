add_unit_tests(transport transport)
set_tests_properties(transport PROPERTIES
  ENVIRONMENT LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/leaks.supp)
