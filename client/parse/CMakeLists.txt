# What users type and save, turned into values. No I/O, so it can be fuzzed.
add_library(parse STATIC
  document.c
  endings.c
  group.c
  job_file.c
  names.c
  numbers.c
  resource_list.c
)
target_link_libraries(parse PUBLIC protocol external::jansson)
