# What the agent and gangway-mpi share, and the parser, for its tests. No libpmix.
add_library(mpi_contract STATIC
  contract.c
  door.c
  pmi_line.c
)
target_link_libraries(mpi_contract PUBLIC protocol)

# Debian keeps the headers in a folder of their own.
list(APPEND CMAKE_INCLUDE_PATH /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include)
find_external(pmix pmix_server.h pmix)
find_external(event event2/event.h event_core)

add_executable(gangway-mpi
  errands.c
  exchange.c
  layout.c
  main.c
  pmi_server.c
  pmix_server.c
  server.c
)
# libev exports an imitation of libevent, which libpmix would call unless the real one comes first.
target_link_options(gangway-mpi PRIVATE LINKER:--no-as-needed)
target_link_libraries(gangway-mpi PRIVATE external::event client_core mpi_contract purger supervision
                                          external::pmix)
install(TARGETS gangway-mpi)
