# A copy of the package in the build folder, where it finds the library: PYTHONPATH=build/python.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  gangway/*.py gangway/py.typed)
foreach(source IN LISTS sources)
  set(copy ${PROJECT_BINARY_DIR}/python/${source})
  add_custom_command(OUTPUT ${copy} DEPENDS ${source}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy} VERBATIM)
  list(APPEND copies ${copy})
endforeach()
add_custom_target(python_package ALL DEPENDS ${copies})

if(SKBUILD)
  include(wheel.cmake)
endif()
