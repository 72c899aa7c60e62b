add_library(memory_etcd STATIC etcd.c)
target_link_libraries(memory_etcd PUBLIC heads)
