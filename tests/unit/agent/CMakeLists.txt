add_unit_tests(agent agent_shell)

# Under the real library's name, so that the cluster tests can put it on LD_LIBRARY_PATH.
add_library(fake_nvml MODULE fake_nvml/nvml.c)
set_target_properties(fake_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml
  SUFFIX .so.1
  C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake-nvml
)
target_compile_options(fake_nvml PRIVATE -Wno-missing-prototypes)

add_dependencies(test-agent fake_nvml gangway-supervisor)
target_compile_definitions(test-agent PRIVATE
  FAKE_NVML="$<TARGET_FILE:fake_nvml>"
  HANDED_NAMES="${CMAKE_CURRENT_SOURCE_DIR}/handed_names.txt"
  SUPERVISOR_FILE="$<TARGET_FILE:gangway-supervisor>")
