add_subdirectory(parse)

add_library(home STATIC home.c)
target_link_libraries(home PUBLIC transport)

add_subdirectory(lib)
add_subdirectory(cli)
add_subdirectory(python)
