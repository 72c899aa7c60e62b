# Copies the shared libraries that `programs` need into `libraries_folder`, and the licence notice
# of each into `notices_folder`. One whose notice cannot be found is not ours to pass on.
#
# Each copy gets a name of its own, libNAME-gangway.so.N. Under the usual name it would also serve
# whatever else a Python program loads, which may need the system's newer one.
cmake_policy(VERSION 3.20)

# The copyright file of the Debian package that installed the library, or nothing.
function(find_notice library result)
  file(REAL_PATH ${library} file)
  # dpkg knows some files of /usr/lib as being in /lib.
  string(REGEX REPLACE "^(/usr)?/lib/" "*/lib/" pattern ${file})
  execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  set(${result} "" PARENT_SCOPE)
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    set(${result} /usr/share/doc/${package}/copyright PARENT_SCOPE)
  endif()
endfunction()

function(copy_as source destination)
  cmake_path(GET destination PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  execute_process(COMMAND ${CMAKE_COMMAND} -E copy ${source} ${destination}
    COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Debian's notices refer to the texts of common licences rather than repeat them.
function(copy_cited_licences notice)
  file(READ ${notice} text)
  string(REGEX MATCHALL "common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" citations "${text}")
  list(REMOVE_DUPLICATES citations)
  foreach(cited IN LISTS citations)
    if(EXISTS /usr/share/${cited})
      copy_as(/usr/share/${cited} ${notices_folder}/${cited})
    endif()
  endforeach()
endfunction()

# GnuTLS, which Gangway loads by its new name, comes in through libmicrohttpd. PMIx loads the
# system's plugins, so it and its libevent must be the system's.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|resolv|rt|util)\\.so"
    "^lib(pmix|event)")

foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  find_notice(${library} notice)
  if(notice)
    string(REPLACE .so -gangway.so own_name ${name})
    set(copy ${libraries_folder}/${own_name})
    copy_as(${library} ${copy})
    execute_process(COMMAND ${patchelf} --set-soname ${own_name} ${copy} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN ${copy} COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND installed ${copy})
    list(APPEND renames --replace-needed ${name} ${own_name})
    copy_as(${notice} ${notices_folder}/${own_name}.copyright)
    copy_cited_licences(${notice})
  else()
    message(WARNING "dpkg has no licence notice for ${library}, so the wheel does not bring it. "
                    "Each machine that uses the wheel must have that library.")
  endif()
endforeach()

foreach(file IN LISTS installed)
  execute_process(COMMAND ${patchelf} ${renames} ${file} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
