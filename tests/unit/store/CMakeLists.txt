add_unit_tests(store store core_persist heads)
target_compile_definitions(test-store PRIVATE STORES="${PROJECT_SOURCE_DIR}/tests/cluster/stores")
