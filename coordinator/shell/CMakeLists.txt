add_library(store STATIC backups.c history.c store.c store_files.c store_room.c wal.c)
target_link_libraries(store PUBLIC core_state external::sqlite)

# What is read from etcd, apart from the program for its fuzzer and unit tests.
add_library(log_formats STATIC etcd/json_calls.c standby/batches.c)
target_link_libraries(log_formats PUBLIC credentials heads external::jansson external::uthash
  external::zstd)

add_library(etcd_gateway STATIC etcd/curl_library.c etcd/gateway.c)
target_link_libraries(etcd_gateway PUBLIC protocol external::curl external::ev ${CMAKE_DL_LIBS})
# A wheel uses the system's libcurl, which must not be bound to the wheel's own GnuTLS.
target_compile_definitions(etcd_gateway PRIVATE CURL_FILE="libcurl-gnutls.so.4"
  CURL_BINDING=RTLD_LAZY$<$<BOOL:${SKBUILD}>:+RTLD_DEEPBIND>)

add_executable(gangway-coordinator main.c port_file.c power_off.c serving.c store_fetch.c writer.c
  standby/leader_watch.c standby/head.c standby/messages.c standby/next_core.c standby/page_relay.c
  standby/replica.c standby/roster.c)
target_link_libraries(gangway-coordinator PRIVATE
  coordinator_core etcd_gateway heads http log_formats restart site_command start_messages store
  transport Threads::Threads)
install(TARGETS gangway-coordinator)
