find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

sigmill_library(cli
  SOURCES arguments.cc diagnostics.cc entries.cc io.cc key_commands.cc log.cc records.cc
          serve.cc sign.cc signer.cc verify.cc
  LINKS sigmill_client sigmill_server CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog
        absl::str_format)
set_property(SOURCE arguments.cc diagnostics.cc
  PROPERTY COMPILE_DEFINITIONS SIGMILL_VERSION="${PROJECT_VERSION}")

# sigmill_program(NAME CUDA_LIBRARY) links the command with one implementation of host/cuda/gpu.h.
function(sigmill_program name cuda)
  add_executable(${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/main.cc)
  target_link_libraries(${name} PRIVATE sigmill_cli sigmill_host ${cuda})
endfunction()

sigmill_program(sigmill sigmill_cuda)
install(TARGETS sigmill)
