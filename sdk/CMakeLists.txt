# The C library, the two modules over it, and the agent that the program runs for them.

find_package(tomlplusplus CONFIG REQUIRED)
find_path(SIGMILL_PKCS11_HEADERS p11-kit/pkcs11.h PATH_SUFFIXES p11-kit-1 REQUIRED)

add_library(sigmill_c_header INTERFACE)
target_include_directories(sigmill_c_header INTERFACE c/include)

sigmill_library(agent
  SOURCES agent/agent.cc agent/answers.cc agent/keyring.cc agent/settings.cc
  LINKS sigmill_c_header sigmill_client sigmill_local_signer sigmill_server
        tomlplusplus::tomlplusplus)

# guest_library(FOLDER TARGET KIND FILE_NAME source...) is for code that lives in other people's
# processes. It exports only what FOLDER/exports.map names, and once loaded it stays, since the
# host may still hold its objects.
function(guest_library folder target kind name)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE sources)
  add_library(${target} ${kind} ${sources})
  sigmill_join_sources(${target})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  target_link_libraries(${target} PRIVATE sigmill_options sigmill_c_header)
  target_link_options(${target} PRIVATE
    LINKER:--no-undefined,--as-needed,-z,nodelete LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LINK_DEPENDS ${exports} BUILD_WITH_INSTALL_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()

guest_library(c sigmill-c SHARED libsigmill
  api.cc launcher.cc link.cc memory_key.cc named_key.cc stream.cc)
add_library(sigmill::c ALIAS sigmill-c)
add_dependencies(sigmill-c sigmill)
target_link_libraries(sigmill-c PRIVATE sigmill_cpu sigmill_key_parts sigmill_self_test)
target_include_directories(sigmill-c INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/c/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
file(RELATIVE_PATH program ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR}/sigmill)
target_compile_definitions(sigmill-c PRIVATE SIGMILL_INSTALLED_PROGRAM="${program}")
set_target_properties(sigmill-c PROPERTIES EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 1)

guest_library(pkcs11 sigmill-pkcs11 MODULE libsigmill-pkcs11
  function_list.cc management.cc object.cc object_calls.cc operation.cc session_calls.cc
  signing_calls.cc stored_keys.cc token.cc)
target_include_directories(sigmill-pkcs11 SYSTEM PRIVATE ${SIGMILL_PKCS11_HEADERS})
target_link_libraries(sigmill-pkcs11 PRIVATE sigmill-c sigmill_base)
target_compile_definitions(sigmill-pkcs11 PRIVATE
  SIGMILL_MAJOR=${PROJECT_VERSION_MAJOR} SIGMILL_MINOR=${PROJECT_VERSION_MINOR})
set_target_properties(sigmill-pkcs11 PROPERTIES INSTALL_RPATH $ORIGIN)

guest_library(openssl sigmill-provider MODULE sigmill
  capabilities.cc key_files.cc key_management.cc provider.cc signature.cc store.cc)
target_link_libraries(sigmill-provider PRIVATE sigmill-c sigmill_base sigmill_key_parts)
target_compile_definitions(sigmill-provider PRIVATE SIGMILL_VERSION="${PROJECT_VERSION}")
set_target_properties(sigmill-provider PROPERTIES
  INSTALL_RPATH $ORIGIN/.. LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ossl-modules)

add_custom_target(sigmill-modules)
add_dependencies(sigmill-modules sigmill-pkcs11 sigmill-provider)

install(TARGETS sigmill-c EXPORT sigmill)
install(TARGETS sigmill-pkcs11 DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS sigmill-provider DESTINATION ${CMAKE_INSTALL_LIBDIR}/ossl-modules)
install(DIRECTORY c/include/sigmill TYPE INCLUDE)

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
configure_file(c/sigmill.pc.in sigmill.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sigmill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# p11-kit wants the whole path, which is known only as it is installed. A tarball has no place yet.
install(CODE "
  string(REGEX REPLACE \".*/_CPack_Packages/.*\" /usr/local prefix \"\${CMAKE_INSTALL_PREFIX}\")
  cmake_path(APPEND prefix \"${CMAKE_INSTALL_LIBDIR}\" OUTPUT_VARIABLE libraries)
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/pkcs11/sigmill.module.in\"
    \"${CMAKE_CURRENT_BINARY_DIR}/sigmill.module\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sigmill.module
  DESTINATION ${CMAKE_INSTALL_DATADIR}/p11-kit/modules)
