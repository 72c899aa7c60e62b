# One library a layer, from the bottom up. Each sees only those before it.
#
# A static library's calls are resolved only in the final program, which has every layer. So each is
# also linked whole, with nothing but the layers below, into a module that nobody loads. A call
# upward is an undefined symbol there, and fails the build.
set(below placement protocol)
foreach(layer state persist cluster groups jobs schedule report api)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.c)
  add_library(core_${layer} STATIC ${sources})
  target_link_libraries(core_${layer} PUBLIC ${below})
  set(below core_${layer})

  # Clang leaves a sanitizer's own symbols undefined in a module.
  if(NOT GANGWAY_SANITIZE AND NOT GANGWAY_FUZZ)
    add_library(core_${layer}_alone MODULE $<TARGET_OBJECTS:core_${layer}>)
    get_target_property(allowed core_${layer} LINK_LIBRARIES)
    target_link_libraries(core_${layer}_alone PRIVATE ${allowed})
    target_link_options(core_${layer}_alone PRIVATE LINKER:--no-undefined)
    set_target_properties(core_${layer}_alone PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endif()
endforeach()

add_library(coordinator_core STATIC coordinator.c receive.c restore.c searches.c turn.c)
target_link_libraries(coordinator_core PUBLIC ${below})
