# Finds nvcc, and sets SIGMILL_HAVE_CUDA. It avoids find_package(CUDAToolkit), which fails under
# CMake 3.25 on a toolkit that lacks nvToolsExt.

set(SIGMILL_HAVE_CUDA OFF)
if(NOT SIGMILL_SERVICE OR NOT SIGMILL_CUDA)
  return()
endif()
if(SIGMILL_CUDA STREQUAL "AUTO")
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    message(STATUS "Building without CUDA: nvcc was not found")
    return()
  endif()
endif()

set(SIGMILL_CUDA_ARCHITECTURES "75;80;90;100;120" CACHE STRING
  "GPUs to compile for, as far as nvcc knows them; the last also gets PTX")
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)  # CMake learnt this in 3.25.2
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(SIGMILL_HAVE_CUDA ON)

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known
  COMMAND_ERROR_IS_FATAL ANY)
set(SIGMILL_NVCC_TARGETS "")
foreach(architecture IN LISTS SIGMILL_CUDA_ARCHITECTURES)
  if(known MATCHES "sm_${architecture}\n")
    list(APPEND SIGMILL_NVCC_TARGETS -gencode=arch=compute_${architecture},code=sm_${architecture})
    set(newest ${architecture})
  else()
    message(STATUS "This nvcc cannot compile for sm_${architecture}")
  endif()
endforeach()
if(NOT SIGMILL_NVCC_TARGETS)
  message(FATAL_ERROR "nvcc knows none of SIGMILL_CUDA_ARCHITECTURES=${SIGMILL_CUDA_ARCHITECTURES}")
endif()
list(APPEND SIGMILL_NVCC_TARGETS -gencode=arch=compute_${newest},code=compute_${newest})

# A spill or a stack frame would put secrets in local memory, and cost speed.
set(SIGMILL_NVCC_OPTIONS --expt-relaxed-constexpr
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
if(SIGMILL_WERROR)
  list(APPEND SIGMILL_NVCC_OPTIONS --Werror=all-warnings)
endif()

# Host code that calls the runtime. The static runtime loads the driver at its first call, so the
# program starts on a machine without one.
find_library(SIGMILL_CUDART cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES}
  ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
add_library(sigmill_cudart INTERFACE)
target_include_directories(sigmill_cudart SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(sigmill_cudart INTERFACE ${SIGMILL_CUDART} ${CMAKE_DL_LIBS} rt pthread)

# sigmill_kernel_library(NAME file...) defines the static library sigmill_NAME.
function(sigmill_kernel_library name)
  sigmill_library(${name} SOURCES ${ARGN} LINKS sigmill_cudart)
  target_compile_options(sigmill_${name} PRIVATE
    ${SIGMILL_NVCC_OPTIONS} ${SIGMILL_NVCC_TARGETS} --threads=0)
  set_target_properties(sigmill_${name} PROPERTIES CUDA_RUNTIME_LIBRARY None)
endfunction()
