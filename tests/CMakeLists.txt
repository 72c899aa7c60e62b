find_package(PkgConfig REQUIRED)
pkg_check_modules(check REQUIRED IMPORTED_TARGET GLOBAL check)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(inert_machine STATIC inert_machine.c)
target_link_libraries(inert_machine PUBLIC agent_core)

add_subdirectory(unit)
add_subdirectory(sim)
add_subdirectory(fuzz)
add_subdirectory(bench)
add_subdirectory(cluster/next_release)

set(objects $<TARGET_OBJECTS:coordinator_core>)
foreach(part placement store core_state core_persist core_cluster core_groups core_jobs core_schedule
        core_report core_api)
  list(APPEND objects $<TARGET_OBJECTS:${part}>)
endforeach()
add_test(NAME circles COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/circles.py ${objects}
         COMMAND_EXPAND_LISTS)

# Cluster tests build these against the installed files. They are named here for clang-tidy.
add_library(library_users OBJECT EXCLUDE_FROM_ALL
  cluster/library/consumer.c ${PROJECT_SOURCE_DIR}/docs/examples/reserve.c)
target_link_libraries(library_users PRIVATE libgangway)
