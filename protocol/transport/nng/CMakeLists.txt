# One release of nng, with the patches of this folder, as a static library with hidden symbols. So
# every machine runs the nng that was tested, and a program that has its own keeps it.
set(version 1.10.1)
set(sha256 a05936a64851809ea4b6d4d96d80f2a1b815ef14d6c4f6dd2c8716bd38dd1822)
set(upstream https://github.com/nanomsg/nng/archive/refs/tags/v${version}.tar.gz)
set(archive ${PROJECT_BINARY_DIR}/nng.tar.gz)
set(source ${CMAKE_CURRENT_BINARY_DIR}/nng-${version})

function(is_release file result)
  if(EXISTS ${file})
    file(SHA256 ${file} found)
  endif()
  string(COMPARE EQUAL "${found}" ${sha256} equal)
  set(${result} ${equal} PARENT_SCOPE)
endfunction()

function(obtain_archive)
  set(local "$ENV{GANGWAY_NNG_ARCHIVE}")
  if(local)
    is_release(${local} good)
    if(NOT good)
      message(FATAL_ERROR "GANGWAY_NNG_ARCHIVE is ${local}, which is missing or is not a copy of "
                          "${upstream} (SHA-256 ${sha256}).")
    endif()
    configure_file(${local} ${archive} COPYONLY NO_SOURCE_PERMISSIONS)
    return()
  endif()
  execute_process(COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/apt-mirrors.sh OUTPUT_VARIABLE mirrors)
  string(REGEX MATCHALL "[^\n]+" mirrors "${mirrors}")
  foreach(mirror IN LISTS mirrors)
    # apt's own downloader knows this machine's proxies and logins.
    execute_process(COMMAND /usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root download-file
      ${mirror}pool/main/n/nng/nng_${version}.orig.tar.gz ${archive} SHA256:${sha256}
      RESULT_VARIABLE failed)
    if(NOT failed)
      return()
    endif()
  endforeach()
  file(DOWNLOAD ${upstream} ${archive} INACTIVITY_TIMEOUT 30 STATUS status)
  is_release(${archive} good)
  if(NOT good)
    message(FATAL_ERROR "The source of nng came neither from apt's mirror nor from upstream "
                        "(${status}). Download ${upstream} elsewhere, and set the environment "
                        "variable GANGWAY_NNG_ARCHIVE to its full path.")
  endif()
endfunction()

# The stamp is written last, so a source that is half patched is unpacked again.
function(unpack_and_patch)
  file(GLOB patches CONFIGURE_DEPENDS *.patch)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patches})
  foreach(patch IN LISTS patches)
    file(SHA256 ${patch} sum)
    string(APPEND wanted ${sum})
  endforeach()
  if(EXISTS ${source}/stamp)
    file(READ ${source}/stamp stamp)
  endif()
  if(stamp STREQUAL wanted)
    return()
  endif()
  find_program(PATCH_PROGRAM patch REQUIRED)
  file(REMOVE_RECURSE ${source} ${CMAKE_CURRENT_BINARY_DIR}/build)
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${CMAKE_CURRENT_BINARY_DIR})
  foreach(patch IN LISTS patches)
    execute_process(COMMAND ${PATCH_PROGRAM} --quiet --strip=1 --fuzz=0 --input=${patch}
      WORKING_DIRECTORY ${source} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  file(WRITE ${source}/stamp ${wanted})
endfunction()

is_release(${archive} good)
if(NOT good)
  obtain_archive()
endif()
unpack_and_patch()

foreach(unused TESTS TOOLS ENABLE_COMPAT ENABLE_STATS
    PROTO_BUS0 PROTO_PAIR0 PROTO_PAIR1 PROTO_PULL0 PROTO_PUSH0 PROTO_RESPONDENT0 PROTO_SURVEYOR0
    TRANSPORT_FDC TRANSPORT_INPROC TRANSPORT_IPC TRANSPORT_TCP TRANSPORT_TLS)
  set(NNG_${unused} OFF CACHE INTERNAL "")
endforeach()
set(NNG_ENABLE_TLS ON CACHE INTERNAL "")
set(NNG_TLS_ENGINE none CACHE INTERNAL "") # ours is registered when nng starts
set(BUILD_SHARED_LIBS OFF)

# It gets our sanitizers, but not our warnings.
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "^-W")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options};-w" COMPILE_DEFINITIONS "")
add_subdirectory(${source} build EXCLUDE_FROM_ALL)
# It would also link whichever of other systems' libraries happen to be installed, such as libnsl.
set_target_properties(nng PROPERTIES INTERFACE_LINK_LIBRARIES Threads::Threads)

add_library(external::nng INTERFACE IMPORTED GLOBAL)
target_include_directories(external::nng INTERFACE ${source}/include)
target_link_libraries(external::nng INTERFACE nng)

set(NNG_LICENCE ${source}/LICENSE.txt CACHE INTERNAL "")
install(FILES ${NNG_LICENCE} TYPE DOC RENAME nng.copyright)
