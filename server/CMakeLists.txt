find_package(prometheus-cpp CONFIG REQUIRED)
find_package(civetweb CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

sigmill_library(server
  SOURCES address.cc http.cc metrics.cc server.cc sign_stream.cc signer_service.cc signing.cc
          validation.cc
  LINKS sigmill_host sigmill_keys sigmill_proto gRPC::grpc++_reflection prometheus-cpp::core
        civetweb::civetweb)
