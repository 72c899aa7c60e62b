# What is installed beside the programs and the library, and the Debian package of it all.

set(manual ${CMAKE_CURRENT_BINARY_DIR}/gangway.1)
add_custom_command(OUTPUT ${manual} DEPENDS gangway manual.sh
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:gangway> ${manual} VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual})

# gangway-cluster is installed as one file.
set(cluster_script ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gangway-cluster)
add_custom_command(OUTPUT ${cluster_script} DEPENDS cluster.sh cluster_heads.sh
  COMMAND sed -e "/^source .*cluster_heads.sh/{r cluster_heads.sh" -e "d}" cluster.sh > ${cluster_script}
  COMMAND chmod 755 ${cluster_script}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
add_custom_target(cluster_script ALL DEPENDS ${cluster_script})

install(PROGRAMS ${cluster_script} TYPE BIN)
if(SKBUILD)
  install(PROGRAMS ${cluster_script} DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
install(PROGRAMS slurm.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/gangway)
install(FILES alerts.yml systemd/accounts.conf systemd/environment
  DESTINATION ${CMAKE_INSTALL_DATADIR}/gangway)
install(FILES completion.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME gangway)
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/CHANGELOG.md ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
# systemd looks in lib/, whatever the folder of libraries is called.
install(FILES systemd/gangway-head.service systemd/gangway-node.service
  DESTINATION lib/systemd/system)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME gangway.conf)
# Only the package writes outside the prefix.
install(FILES systemd/environment DESTINATION /etc/default RENAME gangway
  COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${PROJECT_BINARY_DIR} gangway ALL / ${PROJECT_BINARY_DIR} gangway debian /)
set(CPACK_PACKAGE_CONTACT "The Gangway project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gang scheduler for small GPU clusters")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Reserves groups of resources across machines, all or nothing,\nand runs commands in them.")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# GnuTLS is loaded rather than linked, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libgnutls30 | libgnutls30t64, systemd | systemd-standalone-sysusers | systemd-sysusers")
# libcurl is loaded too, and only with --etcd.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openssh-client, libcurl3-gnutls | libcurl3t64-gnutls")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
