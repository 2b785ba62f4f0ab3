# sigmill_link_grpc_statically(PROGRAM) takes gRPC, Protobuf and Abseil from Debian's archives, if
# SIGMILL_STATIC_GRPC is on. The archives come first and whole, so the linker finds no use for the
# shared libraries that other targets name. OpenSSL stays the system's.

function(sigmill_link_grpc_statically program)
  if(NOT SIGMILL_STATIC_GRPC)
    return()
  endif()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(SIGMILL_RPC REQUIRED QUIET grpc++ protobuf)
  set(names ${SIGMILL_RPC_STATIC_LIBRARIES})
  list(REMOVE_DUPLICATES names)
  list(FILTER names INCLUDE REGEX "^(absl_.*|gpr|grpc.*|protobuf)$")
  list(JOIN names ",-l" archives)
  target_link_options(${program} PRIVATE LINKER:--as-needed,--gc-sections
    LINKER:--push-state,-Bstatic,--whole-archive,-l${archives},--pop-state)
endfunction()

# sigmill_link_all_statically(PROGRAM) leaves it needing only the C library. Debian has no archive of
# toml++, whose headers hold all of it, or of prometheus-cpp, of whose source it takes one class.
function(sigmill_link_all_statically program)
  sigmill_link_grpc_statically(${program})
  set(toml ${CMAKE_CURRENT_BINARY_DIR}/toml.cc)
  file(CONFIGURE OUTPUT ${toml} CONTENT
    "#define TOML_HEADER_ONLY 0\n#define TOML_IMPLEMENTATION\n#include <toml++/toml.h>\n")
  add_library(${program}-others OBJECT EXCLUDE_FROM_ALL ${toml}
    ${SIGMILL_PROMETHEUS_SOURCE}/core/src/serializer.cc
    ${SIGMILL_PROMETHEUS_SOURCE}/core/src/text_serializer.cc)
  target_link_libraries(${program} PRIVATE ${program}-others)
  target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--push-state,-Bstatic,--whole-archive,-ljemalloc_pic,-lssl,-lcrypto,-lz,--no-whole-archive,-lre2,-lcares,-laddress_sorting,-lupb,--pop-state)
endfunction()
