find_package(CLI11 CONFIG REQUIRED)
find_package(LibArchive REQUIRED)
set(decompressors LibArchive::LibArchive)
if(SIGMILL_STATIC_GRPC)  # the shared library would load libxml2 and ICU at each start
  set(decompressors -l:libarchive.a -l:liblzma.a -l:libzstd.a -l:libbz2.a z)
endif()

sigmill_library(cli_parts
  SOURCES batch/entry.cc batch/json_lines.cc batch/pairing.cc batch/records.cc batch/sign_run.cc
          batch/source.cc batch/verify_run.cc files/accounting.cc files/decompressor.cc
          files/file_list.cc files/file_walk.cc files/input_file.cc files/output_file.cc load/driver.cc
          manifest/listing.cc manifest/sign.cc manifest/statement.cc manifest/verify.cc manifest/tree.cc
          terminal/log.cc terminal/progress.cc terminal/server_log.cc terminal/suggest.cc
  LINKS sigmill_signer sigmill_keys absl::str_format ${decompressors})

sigmill_library(cli
  SOURCES command_line.cc audit/logs.cc audit/search.cc
          commands/agent.cc commands/audit.cc commands/backends.cc commands/bench.cc commands/info.cc
          commands/selftest.cc commands/serve.cc commands/sign.cc commands/token.cc commands/verify.cc
          commands/key/backup.cc commands/key/create.cc commands/key/destroy.cc
          commands/key/export.cc commands/key/import.cc
          commands/key/key_command.cc commands/key/list.cc commands/key/public.cc
          commands/key/rekey.cc commands/key/rotate.cc commands/key/state.cc
          flags/engine.cc flags/key.cc flags/server.cc flags/source.cc flags/values.cc
  LINKS sigmill_agent sigmill_cli_parts sigmill_client sigmill_local_signer sigmill_server CLI11::CLI11)
target_compile_definitions(sigmill_cli PRIVATE SIGMILL_VERSION="${PROJECT_VERSION}")
# CLI11 is all in headers, and takes far longer to compile than any one command.
set_target_properties(sigmill_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# sigmill_program(NAME CUDA_LIBRARY) links the command with one implementation of host/cuda/gpu.h.
function(sigmill_program name cuda)
  add_executable(${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/main.cc)
  target_link_libraries(${name} PRIVATE sigmill_cli sigmill_host ${cuda})
endfunction()

sigmill_program(sigmill sigmill_cuda)
sigmill_link_grpc_statically(sigmill)
install(TARGETS sigmill)

# For the tarball and for gpu-check. The .deb's program takes the system's OpenSSL and its updates.
if(SIGMILL_STATIC_GRPC AND EXISTS "${SIGMILL_PROMETHEUS_SOURCE}")
  sigmill_program(sigmill-portable sigmill_cuda)
  set_target_properties(sigmill-portable PROPERTIES EXCLUDE_FROM_ALL ON)
  sigmill_link_all_statically(sigmill-portable)
endif()
