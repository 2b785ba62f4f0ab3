# What is installed beside the program and the libraries, and the packages.

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES sigmill.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${data}/bash-completion/completions RENAME sigmill)
install(FILES completion.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _sigmill)
install(FILES sigmill.toml logrotate.conf prometheus/alerts.yml grafana/dashboard.json DESTINATION ${data}/sigmill)
install(FILES ${PROJECT_SOURCE_DIR}/proto/sigmill/v1/signer.proto
  ${PROJECT_SOURCE_DIR}/proto/sigmill/v1/keys.proto
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sigmill/v1)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${CMAKE_INSTALL_DOCDIR})
if(SIGMILL_STATIC_GRPC)
  foreach(library absl grpc protobuf archive lzma zstd bz2)
    install(FILES /usr/share/doc/lib${library}-dev/copyright
      DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.${library})
  endforeach()
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES systemd/sigmill.service systemd/sigmill-rotate@.service systemd/sigmill-rotate@.timer
  DESTINATION lib/systemd/system)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME sigmill.conf)

# Only the .deb has a place in /etc.
install(CODE "
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND NOT \"\$ENV{DESTDIR}\" STREQUAL \"\")
    file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/sigmill.toml\" DESTINATION /etc/sigmill)
    file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/logrotate.conf\" DESTINATION /etc/logrotate.d RENAME sigmill)
  endif()")

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME sigmill)
set(CPACK_PACKAGE_VENDOR Sigmill)
set(CPACK_PACKAGE_CONTACT Sigmill)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Batch signing with ML-DSA (FIPS 204)")
set(CPACK_PACKAGE_DESCRIPTION "A gRPC service, a command, libraries, a PKCS#11 module and an OpenSSL provider.")
set(CPACK_PACKAGE_FILE_NAME sigmill-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/dist)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian/generator.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/tarball.cmake)
set(CPACK_SIGMILL_PORTABLE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sigmill-portable)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, procps")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS logrotate)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
