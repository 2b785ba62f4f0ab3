find_package(Boost CONFIG REQUIRED COMPONENTS context)

sigmill_library(simt
  SOURCES grid.cc machine.cc memory.cc requests.cc runtime.cc
  LINKS Boost::context)
target_include_directories(sigmill_simt PUBLIC include)
# The sanitizers do not know about the fibers' stacks.
set_source_files_properties(grid.cc requests.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

# sigmill_simulated_kernels(NAME SOURCES file... EXPORT pattern... [OPTIONS flag...]) compiles kernels
# with the host compiler. ThreadSanitizer's instrumentation reports each load and store, here to the
# simulator.
function(sigmill_simulated_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;EXPORT;OPTIONS")
  set(wrappers "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${name}_${stem}.cc)
    file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"${source}\"  // NOLINT\n")
    list(APPEND wrappers ${wrapper})
  endforeach()

  set(renames memcpy=simt_memcpy memset=simt_memset __sanitizer_cov_trace_pc=simt_block)
  foreach(hook init read_range write_range)
    list(APPEND renames __tsan_${hook}=simt_${hook})
  endforeach()
  foreach(size 1 2 4 8 16)
    list(APPEND renames __tsan_read${size}=simt_read${size} __tsan_write${size}=simt_write${size})
  endforeach()

  sigmill_sealed_library(${name}
    SOURCES ${wrappers}
    EXPORT ${arg_EXPORT}
    RENAME ${renames}
    OPTIONS -DSIMT_KERNELS -I${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include
            -O2 -fno-strict-aliasing -fno-tree-vectorize ${arg_OPTIONS}
            "SHELL:-fno-sanitize=all -fsanitize=thread"  # as one, or CMake drops a repeated flag
            $<$<CXX_COMPILER_ID:GNU>:--param=tsan-instrument-func-entry-exit=0>)
  target_link_libraries(sigmill_${name} PUBLIC sigmill_simt)
endfunction()

# The product's own kernels and host code, unchanged.
sigmill_simulated_kernels(kernels_simt
  SOURCES ${PROJECT_SOURCE_DIR}/kernels/pipeline.cu
  EXPORT "*PipelineForE*")
sigmill_library(cuda_simt
  SOURCES ${SIGMILL_CUDA_HOST_SOURCES} driver.cc
  LINKS sigmill_mldsa sigmill_kernels_simt)
