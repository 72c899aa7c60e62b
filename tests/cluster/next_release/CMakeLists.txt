# The agent and the supervisor as a later release might have them, for test_upgrades.py: the board
# has a higher version and a new field. Only the files that this
# concerns are compiled again, and they come before the libraries that have the present ones.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/next-release)

function(rewrite header)
  set(source ${PROJECT_SOURCE_DIR}/${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  math(EXPR last "${ARGC} - 1")
  foreach(i RANGE 1 ${last} 2)
    math(EXPR next "${i} + 1")
    string(REGEX REPLACE "${ARGV${i}}" "${ARGV${next}}" changed "${text}")
    if(changed STREQUAL text)
      message(FATAL_ERROR "${header} no longer has ${ARGV${i}}")
    endif()
    set(text "${changed}")
  endforeach()
  file(CONFIGURE OUTPUT ${header} CONTENT "${text}" @ONLY)
endfunction()

rewrite(agent/supervisor/board.h
  " BOARD_VERSION = " " BOARD_VERSION = 1 + "
  "\n};\n(static_assert.sizeof)" "\n    int64_t of_next_release[8];\n};\n\\1")

set(agent ${PROJECT_SOURCE_DIR}/agent)
add_executable(next-agent $<TARGET_OBJECTS:gangway-agent>
  ${agent}/shell/ranks.c ${agent}/shell/ranks_handover.c ${agent}/supervisor/board.c)
target_link_libraries(next-agent PRIVATE agent_shell)
add_executable(next-supervisor $<TARGET_OBJECTS:gangway-supervisor> ${agent}/supervisor/board.c)
get_target_property(libraries gangway-supervisor LINK_LIBRARIES)
target_link_libraries(next-supervisor PRIVATE ${libraries})

foreach(program agent supervisor)
  target_include_directories(next-${program} BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  set_target_properties(next-${program} PROPERTIES
    OUTPUT_NAME gangway-${program} EXPORT_COMPILE_COMMANDS OFF)
endforeach()
