find_package(prometheus-cpp CONFIG REQUIRED)
find_package(civetweb CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(Boost REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_file(SIGMILL_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)

sigmill_library(server
  SOURCES audit.cc call.cc config.cc dashboard/pages.cc gauges.cc http.cc kms_service.cc
          metrics.cc open_streams.cc policy.cc quotas.cc reloader.cc server.cc settings.cc
          sign_stream.cc signer_service.cc tls.cc tls_credentials.cc transport.cc tuning.cc validation.cc
          work.cc
  LINKS sigmill_host sigmill_keys sigmill_proto sigmill_kms_proto gRPC::grpc++_reflection
        prometheus-cpp::core civetweb::civetweb tomlplusplus::tomlplusplus Boost::headers
        absl::flat_hash_map absl::synchronization absl::time)

set(folder ${CMAKE_CURRENT_SOURCE_DIR}/dashboard)
set(pages index.html style.css charts.js dashboard.js samples.js)
list(TRANSFORM pages PREPEND ${folder}/)
set_source_files_properties(dashboard/pages.cc PROPERTIES
  OBJECT_DEPENDS "${pages};${SIGMILL_CHART_JS}" SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(sigmill_server PRIVATE SIGMILL_VERSION="${PROJECT_VERSION}"
  SIGMILL_PAGES="${folder}" SIGMILL_CHART_JS="${SIGMILL_CHART_JS}")
