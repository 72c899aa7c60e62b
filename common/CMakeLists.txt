add_library(common STATIC
  amount.c
  arena.c
  chain.c
  clock.c
  error.c
  id.c
  labels.c
  ledger.c
  log.c
  memory.c
  resources.c
  text.c
)
target_link_libraries(common PUBLIC external::uthash m)
