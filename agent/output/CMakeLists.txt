add_library(output_segments STATIC segments.c)
target_link_libraries(output_segments PUBLIC protocol)

# The supervisor's side.
target_sources(gangway-supervisor PRIVATE copy.c keeper.c)
target_link_libraries(gangway-supervisor PRIVATE output_segments)

# The agent's side.
add_library(agent_output STATIC reading.c room.c)
target_link_libraries(agent_output PUBLIC output_segments)
