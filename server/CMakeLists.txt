find_package(prometheus-cpp CONFIG REQUIRED)
find_package(Boost REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_library(SIGMILL_JEMALLOC jemalloc REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_file(SIGMILL_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)

# These two link no transport, so their tests need no socket.
sigmill_library(server_audit
  SOURCES audit/chain.cc audit/chained_file.cc audit/checker.cc audit/key_memory.cc audit/log.cc
          audit/log_file.cc audit/record.cc audit/seal.cc audit/unauthenticated.cc
  LINKS sigmill_cpu sigmill_self_test sigmill_keys absl::function_ref absl::time)

sigmill_library(server_core
  SOURCES core/call.cc core/core.cc core/memory.cc core/open_streams.cc
          core/state_events.cc core/task_thread.cc core/work.cc core/counting/counts.cc
          core/rules/access.cc core/rules/authorities.cc core/rules/policy.cc core/rules/quotas.cc
          core/rules/stray_rules.cc
  LINKS sigmill_host sigmill_server_audit absl::flat_hash_map)

sigmill_library(server_net
  SOURCES net/allocator.cc net/host_names.cc net/listener.cc net/memory_guard.cc net/peer_user.cc net/sockets.cc
          net/traffic.cc
  LINKS sigmill_base Threads::Threads ${SIGMILL_JEMALLOC})

sigmill_library(server_grpc
  SOURCES grpc/doors/health_door.cc grpc/doors/items.cc grpc/doors/keys_door.cc
          grpc/doors/kms_door.cc
          grpc/doors/reflection_door.cc grpc/doors/sign_large.cc grpc/doors/sign_stream.cc
          grpc/doors/signer_door.cc grpc/key_exchange.cc grpc/port.cc grpc/rpc.cc
          grpc/serving_thread.cc grpc/tls_credentials.cc grpc/unary_rpc.cc grpc/wire.cc
  LINKS sigmill_server_core sigmill_server_net sigmill_keys_proto sigmill_health_proto sigmill_kms_proto
        sigmill_alpha_reflection_proto Boost::headers)

sigmill_library(server_http
  SOURCES http/connection.cc http/server.cc http/tls.cc http_api/aws/actions.cc http_api/aws/door.cc
          http_api/aws/sigv4.cc http_api/exchange.cc http_api/fields.cc http_api/transit/door.cc
          http_api/transit/keys.cc http_api/transit/signing.cc http_api/transit/system.cc
  LINKS sigmill_server_core sigmill_server_net Boost::headers)

sigmill_library(server
  SOURCES config/budget.cc config/config.cc config/reloader.cc config/tls_files.cc
          config/toml_table.cc config/warnings.cc config/watcher.cc monitoring/dashboard/pages.cc
          monitoring/dashboard/report.cc monitoring/gpu_health.cc monitoring/history.cc
          monitoring/limit.cc monitoring/serving_threads.cc monitoring/site.cc
          monitoring/routes.cc monitoring/scrape.cc process.cc server.cc
  LINKS sigmill_server_grpc sigmill_server_http tomlplusplus::tomlplusplus prometheus-cpp::core
        absl::synchronization ${CMAKE_DL_LIBS})

set(folder ${CMAKE_CURRENT_SOURCE_DIR}/monitoring/dashboard)
set(pages index.html style.css alerts.js causes.js charts.js dashboard.js limits.js tables.js view.js)
list(TRANSFORM pages PREPEND ${folder}/)
set_source_files_properties(${folder}/pages.cc PROPERTIES
  OBJECT_DEPENDS "${pages};${SIGMILL_CHART_JS}" SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(sigmill_server PRIVATE SIGMILL_VERSION="${PROJECT_VERSION}"
  SIGMILL_PAGES="${folder}" SIGMILL_CHART_JS="${SIGMILL_CHART_JS}")
