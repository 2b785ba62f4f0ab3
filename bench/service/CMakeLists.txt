add_executable(sigmill-echo EXCLUDE_FROM_ALL echo.cc)
target_link_libraries(sigmill-echo PRIVATE sigmill_proto)

add_executable(sigmill-null EXCLUDE_FROM_ALL null.cc)
target_link_libraries(sigmill-null PRIVATE sigmill_server sigmill_host sigmill_cuda)
sigmill_link_grpc_statically(sigmill-null)

add_executable(sigmill-metrics-cost EXCLUDE_FROM_ALL metrics_cost.cc)
target_link_libraries(sigmill-metrics-cost PRIVATE sigmill_server_core sigmill_host sigmill_cuda)

add_library(sigmill-lock-times MODULE EXCLUDE_FROM_ALL lock_times.cc)
target_link_libraries(sigmill-lock-times PRIVATE sigmill_options ${CMAKE_DL_LIBS})
set_target_properties(sigmill-lock-times PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(sigmill-chain-cost EXCLUDE_FROM_ALL chain_cost.cc)
target_link_libraries(sigmill-chain-cost PRIVATE sigmill_server_audit)

add_executable(sigmill-history-cost EXCLUDE_FROM_ALL history_cost.cc)
target_link_libraries(sigmill-history-cost PRIVATE sigmill_server_core sigmill_host sigmill_cuda)
