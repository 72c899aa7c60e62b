add_subdirectory(model)
add_unit_tests(heads memory_etcd)
