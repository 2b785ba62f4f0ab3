# CPack runs this once a package's files are in place. The tarball gets the program that needs only
# the C library, and the notices of all that is linked into it.
if(CPACK_GENERATOR STREQUAL TGZ)
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND strip -o ${CPACK_TEMPORARY_DIRECTORY}/bin/sigmill ${CPACK_SIGMILL_PORTABLE})
  foreach(package libssl-dev libjemalloc-dev zlib1g-dev libre2-dev libc-ares-dev libtomlplusplus-dev prometheus-cpp-dev)
    file(COPY_FILE /usr/share/doc/${package}/copyright
      ${CPACK_TEMPORARY_DIRECTORY}/share/doc/sigmill/copyright.${package})
  endforeach()
endif()
