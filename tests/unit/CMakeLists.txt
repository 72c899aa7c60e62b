add_library(unit_main STATIC main.c)
target_link_libraries(unit_main PUBLIC common PkgConfig::check)

# Makes the Check program test-NAME from every source file in the calling folder.
function(add_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(test-${name} ${sources})
  target_link_libraries(test-${name} PRIVATE unit_main ${ARGN})
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
