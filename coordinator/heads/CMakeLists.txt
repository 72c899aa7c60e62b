add_library(heads STATIC
  election.c
  following.c
  keys.c
  leading.c
  members.c
  replica.c
  requests.c
)
target_link_libraries(heads PUBLIC protocol common)
