file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(http STATIC ${sources})
target_link_libraries(http PUBLIC coordinator_core protocol_json transport external::microhttpd)

# The assembler reads the page's files, so the compiler's own list of dependencies misses them.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_source_files_properties(files.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/page"
  COMPILE_OPTIONS -fno-lto # which would part the assembler's symbols from their users
  OBJECT_DEPENDS "${page_files}")
