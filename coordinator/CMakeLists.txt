add_subdirectory(placement)
add_subdirectory(core)
add_subdirectory(shell)
