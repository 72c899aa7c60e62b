# What a wheel holds beside the package. In the environment that it is installed in, that becomes:
#   bin/gangway*           the programs themselves, so none waits for an interpreter to start
#   lib/libgangway.so.0
#   lib/gangway/           the libraries that they need, other than the C library and PMIx
#   share/gangway/python/  see agent/shell/CMakeLists.txt

set(programs gangway gangway-agent gangway-coordinator gangway-gpu-watcher gangway-mpi
             gangway-supervisor)

set_property(TARGET ${programs} PROPERTY INSTALL_RPATH $ORIGIN/../lib/gangway)
set_property(TARGET libgangway PROPERTY INSTALL_RPATH $ORIGIN/gangway)
# A wheel holds no links, so the library is one file under the name that programs ask for.
set_property(TARGET libgangway PROPERTY VERSION ${PROJECT_VERSION_MAJOR})

install(TARGETS ${programs} RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
install(TARGETS libgangway
  LIBRARY DESTINATION ${SKBUILD_DATA_DIR}/lib COMPONENT wheel NAMELINK_SKIP)

install(FILES ${NNG_LICENCE} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME nng.copyright
  COMPONENT wheel)

find_program(PATCHELF_PROGRAM patchelf REQUIRED)
list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE built)
list(TRANSFORM programs PREPEND ${SKBUILD_SCRIPTS_DIR}/ OUTPUT_VARIABLE installed)
install(CODE "
  set(programs [[${built}]])
  set(installed [[${installed};${SKBUILD_DATA_DIR}/lib/$<TARGET_FILE_NAME:libgangway>]])
  set(libraries_folder [[${SKBUILD_DATA_DIR}/lib/gangway]])
  set(notices_folder [[${SKBUILD_METADATA_DIR}/licenses]])
  set(patchelf [[${PATCHELF_PROGRAM}]])
  include([[${CMAKE_CURRENT_LIST_DIR}/copy_libraries.cmake]])"
  COMPONENT wheel)
