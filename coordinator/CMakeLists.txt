add_subdirectory(placement)
add_subdirectory(core)
add_subdirectory(http)
add_subdirectory(shell)
