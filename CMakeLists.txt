cmake_minimum_required(VERSION 3.20)
project(gangway VERSION 0.2.0 LANGUAGES C)

option(GANGWAY_TESTS "Build the tests (needs Check)" OFF)
option(GANGWAY_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(GANGWAY_FUZZ "Build the libFuzzer targets too (needs clang; see tests/fuzz/run.sh)" OFF)
option(GANGWAY_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include(GNUInstallDirs)

add_compile_definitions(_GNU_SOURCE GANGWAY_VERSION="${PROJECT_VERSION}")
# Assertions guard the books, so they stay on in every build type.
add_compile_options(-UNDEBUG -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -fstack-protector-strong)
include_directories(${PROJECT_SOURCE_DIR})
if(GANGWAY_WERROR)
  add_compile_options(-Werror)
endif()
if(GANGWAY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(GANGWAY_FUZZ)
  # Tracing comparisons costs more than it finds: the mutations follow the schemas. The stack's
  # depth changes with its alignment, and would lead each seeded run to other inputs.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
endif()

# Makes the target external::NAME from a header and one of several library names. Several of
# these libraries ship no pkg-config or CMake file, or have renamed it between releases.
function(find_external name header)
  find_path(${name}_INCLUDE_DIR ${header})
  if(ARGN)
    find_library(${name}_LIBRARY NAMES ${ARGN})
  endif()
  if(NOT ${name}_INCLUDE_DIR OR (ARGN AND NOT ${name}_LIBRARY))
    message(FATAL_ERROR "${name} is missing. deploy/install-deps.sh installs what the build needs.")
  endif()
  add_library(external::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(external::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(external::${name} INTERFACE ${${name}_LIBRARY})
endfunction()

find_package(Threads REQUIRED)
find_external(curl curl/curl.h) # loaded, not linked
find_external(ev ev.h ev)
find_external(gmp gmp.h gmp)
find_external(gnutls gnutls/gnutls.h) # loaded, not linked
find_external(hogweed nettle/ecc.h hogweed)
find_external(jansson jansson.h jansson)
find_external(microhttpd microhttpd.h microhttpd)
find_external(msgpack msgpack.h msgpack-c msgpackc)
find_external(nettle nettle/hmac.h nettle)
find_external(sqlite sqlite3.h sqlite3)
find_external(uthash uthash.h)
find_external(zstd zstd.h zstd)

add_subdirectory(common)
add_subdirectory(protocol)
add_subdirectory(coordinator)
add_subdirectory(agent)
add_subdirectory(client)
add_subdirectory(deploy)

if(GANGWAY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
