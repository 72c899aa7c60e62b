# Apart from the program, for its unit tests.
add_library(merge STATIC merge.c)
target_link_libraries(merge PUBLIC common)

add_executable(gangway
  attach.c
  cluster.c
  connect.c
  daemon_folders.c
  dashboard.c
  deleted_files.c
  events.c
  exit.c
  flags.c
  group.c
  group_view.c
  input.c
  job.c
  job_view.c
  leftover.c
  main.c
  node.c
  own_address.c
  policy.c
  print.c
  relay.c
  run.c
  start.c
  start_children.c
  start_memory.c
  start_settings.c
  status.c
  stop.c
  terminal.c
  view.c
  waiting.c
)
target_link_libraries(gangway PRIVATE libgangway home merge parse start_messages transport)

file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gangway PROPERTIES
  INSTALL_RPATH $ORIGIN/${library_from_program}
  BUILD_RPATH_USE_ORIGIN ON)
install(TARGETS gangway)
