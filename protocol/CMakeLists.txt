# Messages and their codec: no I/O, so the cores and the simulator can link it.
add_library(protocol STATIC
  arrays.c
  checks.c
  decode.c
  encode.c
  message.c
  outbox.c
  queries.c
  roles.c
  schema.c
  unpack.c
)
target_link_libraries(protocol PUBLIC common external::msgpack)

add_subdirectory(credentials)
add_subdirectory(restart)
add_subdirectory(transport)

# Apart from the codec, so that agents need no Jansson.
add_library(protocol_json STATIC json.c)
target_link_libraries(protocol_json PUBLIC protocol external::jansson)

add_library(start_messages STATIC start_messages.c)
target_link_libraries(start_messages PUBLIC daemon protocol)
