find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
if(DEFINED ENV{SIGMILL_VECTORS})
  set(SIGMILL_VECTORS $ENV{SIGMILL_VECTORS})
else()
  set(SIGMILL_VECTORS ${PROJECT_SOURCE_DIR}/../shared/vectors)
endif()

add_subdirectory(known_answers)
if(SIGMILL_CHECK_CONSTANT_TIME)
  add_subdirectory(constant_time)
endif()
if(NOT SIGMILL_PROGRAM)
  return()
endif()

add_subdirectory(embedded)
add_subdirectory(simt)
sigmill_program(sigmill-simt sigmill_cuda_simt)
target_sources(sigmill-simt PRIVATE simt/orders.cc)

find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

sigmill_simulated_kernels(test_kernels
  SOURCES simt/test_kernels.cu
  EXPORT "*PlantedBug*" "*UnluckySamplers*")
sigmill_simulated_kernels(traced_kernels
  SOURCES kernels/traced_kernels.cu
  EXPORT "*TracedPipeline*"
  OPTIONS -fsanitize-coverage=trace-pc)

add_executable(sigmill-unit-tests
  mldsa/mldsa_test.cc cpu_fallback/secrets_test.cc embedded/field_test.cc
  kernels/leak_test.cc kernels/sign_test.cc simt/simt_test.cc
  host/cuda_test.cc host/engine_test.cc host/gpu_fault_test.cc host/gpu_flow_test.cc
  host/sizes_test.cc)
target_link_libraries(sigmill-unit-tests PRIVATE
  sigmill_host sigmill_keys sigmill_cuda_simt sigmill_test_kernels sigmill_traced_kernels
  sigmill_embedded_host sigmill_known_answers GTest::gmock_main)

# What stands above the engine, without gRPC or a socket.
add_executable(sigmill-core-unit-tests
  base/resources_test.cc client/batch_size_test.cc client/signer_test.cc
  server/audit/log_test.cc server/core/counts_test.cc server/core/call_test.cc server/core/memory_test.cc
  server/limit_test.cc ${PROJECT_SOURCE_DIR}/server/monitoring/limit.cc)
target_link_libraries(sigmill-core-unit-tests PRIVATE
  sigmill_server_core sigmill_local_signer sigmill_host sigmill_cuda_simt GTest::gmock_main)

# The installed client, against a server that the test scripts.
add_executable(sigmill-client-tests client/channel_pool_test.cc client/merger_test.cc)
target_sources(sigmill-client-tests PRIVATE ${PROJECT_SOURCE_DIR}/sdk/cpp/client.cc)
target_include_directories(sigmill-client-tests PRIVATE ${PROJECT_SOURCE_DIR}/sdk/cpp/include)
target_link_libraries(sigmill-client-tests PRIVATE sigmill_client GTest::gmock_main)

foreach(tests sigmill-unit-tests sigmill-core-unit-tests sigmill-client-tests)
  sigmill_join_sources(${tests})
  gtest_discover_tests(${tests} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endforeach()

# A host of the C library and both modules, with a gRPC of its own. sdk/test_guests.py runs it.
add_executable(sigmill-guest-unit-tests sdk/c_test.cc sdk/pkcs11_test.cc sdk/provider_test.cc)
target_include_directories(sigmill-guest-unit-tests SYSTEM PRIVATE ${SIGMILL_PKCS11_HEADERS})
target_link_libraries(sigmill-guest-unit-tests PRIVATE sigmill-c sigmill_client GTest::gmock_main)
target_compile_definitions(sigmill-guest-unit-tests PRIVATE
  SIGMILL_PKCS11="$<TARGET_FILE:sigmill-pkcs11>" SIGMILL_PROVIDER="$<TARGET_FILE:sigmill-provider>")
add_dependencies(sigmill-guest-unit-tests sigmill-modules)
sigmill_join_sources(sigmill-guest-unit-tests)

add_subdirectory(fuzz)
if(SIGMILL_HAVE_CUDA)
  add_subdirectory(ptx)
endif()

if(SIGMILL_SANITIZE STREQUAL thread)
  foreach(program sigmill sigmill-simt sigmill-client-tests)
    target_sources(${program} PRIVATE tsan/handoffs.cc)
  endforeach()
endif()
