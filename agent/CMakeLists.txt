add_subdirectory(core)
add_subdirectory(hardware)
add_subdirectory(supervisor)
add_subdirectory(shell)
