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
