find_package(Protobuf CONFIG QUIET)  # Debian's has no such file
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)
find_program(SIGMILL_PROTOC protoc REQUIRED)
find_program(SIGMILL_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

set(stem ${CMAKE_CURRENT_BINARY_DIR}/sigmill/v1/signer)
set(generated ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${SIGMILL_PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${SIGMILL_GRPC_PLUGIN} sigmill/v1/signer.proto
  DEPENDS sigmill/v1/signer.proto
  VERBATIM)

sigmill_library(proto SOURCES ${generated} LINKS gRPC::grpc++ protobuf::libprotobuf)
target_include_directories(sigmill_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w)
