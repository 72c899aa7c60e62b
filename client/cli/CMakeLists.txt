# Apart from the program, for its unit tests.
add_library(merge STATIC merge.c)
target_link_libraries(merge PUBLIC common)

add_executable(gangway
  address.c
  arrays.c
  attach.c
  backup.c
  cluster.c
  connect.c
  daemon_folders.c
  dashboard.c
  deleted_files.c
  etcd_flags.c
  events.c
  exit.c
  files.c
  flags.c
  group.c
  group_view.c
  input.c
  job.c
  job_handling.c
  job_view.c
  leftover.c
  main.c
  node.c
  operands.c
  own_address.c
  policy.c
  print.c
  relay.c
  repeat.c
  restart.c
  run.c
  running_daemons.c
  start.c
  start_children.c
  start_memory.c
  start_settings.c
  status.c
  stop.c
  submitting.c
  team.c
  terminal.c
  top.c
  usage.c
  usage_view.c
  user.c
  view.c
  waiting.c
)
target_link_libraries(gangway PRIVATE client_core home merge parse restart start_messages transport)
install(TARGETS gangway)
