add_library(store STATIC backups.c history.c store.c store_files.c store_room.c wal.c)
target_link_libraries(store PUBLIC core_state external::sqlite)

add_executable(gangway-coordinator main.c port_file.c power_off.c store_fetch.c writer.c)
target_link_libraries(gangway-coordinator PRIVATE
  coordinator_core http restart site_command start_messages store transport Threads::Threads)
install(TARGETS gangway-coordinator)
