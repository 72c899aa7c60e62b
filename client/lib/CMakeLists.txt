# The objects stand apart so that the command and unit tests can reach what the shared library hides.
add_library(client_core OBJECT
  arrays.c
  backup.c
  bulk_cancel.c
  call.c
  client.c
  connection.c
  events.c
  exchange.c
  groups.c
  input.c
  job_handling.c
  job_spec.c
  jobs.c
  leases.c
  nodes.c
  open.c
  operations.c
  output.c
  results.c
  roles.c
  shares.c
  signals.c
  specs.c
  streams.c
  traits.c
  users.c
)
target_link_libraries(client_core PUBLIC home parse protocol_json transport)

add_library(libgangway SHARED)
target_link_libraries(libgangway PRIVATE client_core)
target_include_directories(libgangway INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# It is never unloaded, because nng's threads outlive the last client.
target_link_options(libgangway PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(libgangway PROPERTIES
  OUTPUT_NAME gangway
  EXPORT_NAME gangway
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  PUBLIC_HEADER ${PROJECT_SOURCE_DIR}/client/include/gangway.h)

# find_package(gangway) gives gangway::gangway. Both kinds of package file can be moved with the rest.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gangway)
write_basic_package_version_file(gangway-config-version.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH INCLUDE_FROM_LIBRARY
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(gangway.pc.in gangway.pc @ONLY)

install(TARGETS libgangway EXPORT gangway)
install(EXPORT gangway NAMESPACE gangway:: FILE gangway-config.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gangway-config-version.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gangway.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
