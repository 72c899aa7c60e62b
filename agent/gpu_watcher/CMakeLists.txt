add_executable(gangway-gpu-watcher main.c reading.c)
target_link_libraries(gangway-gpu-watcher PRIVATE agent_hardware Threads::Threads)
install(TARGETS gangway-gpu-watcher)
