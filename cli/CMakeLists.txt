find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

sigmill_library(cli
  SOURCES arguments.cc bench.cc credentials.cc diagnostics.cc entries.cc entry.cc file_walk.cc
          grammar.cc input.cc key_changes.cc key_views.cc log.cc output.cc progress.cc records.cc
          serve.cc sign.cc signer.cc suggest.cc verify.cc
  LINKS sigmill_client sigmill_server CLI11::CLI11 spdlog::spdlog absl::str_format)
target_compile_definitions(sigmill_cli PRIVATE SIGMILL_VERSION="${PROJECT_VERSION}")

# sigmill_program(NAME CUDA_LIBRARY) links the command with one implementation of host/cuda/gpu.h.
function(sigmill_program name cuda)
  add_executable(${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/main.cc)
  target_link_libraries(${name} PRIVATE sigmill_cli sigmill_host ${cuda})
endfunction()

sigmill_program(sigmill sigmill_cuda)
install(TARGETS sigmill)
