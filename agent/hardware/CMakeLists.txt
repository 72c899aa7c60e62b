add_library(agent_hardware STATIC
  cgroup.c
  gpus.c
  hardware.c
  nvml.c
)
target_link_libraries(agent_hardware PUBLIC protocol ${CMAKE_DL_LIBS} Threads::Threads)
