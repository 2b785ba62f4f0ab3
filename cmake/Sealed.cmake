# sigmill_sealed_library(NAME SOURCES file... EXPORT pattern... [OPTIONS flag...] [RENAME old=new...])
#
# Defines the static library sigmill_NAME, for code that is compiled with flags of its own. The
# linker keeps one copy of each inline function, from whichever object it meets first, so a
# std::min compiled for AVX-512 could end up serving the whole program. Here the objects are joined,
# and every symbol but those that match EXPORT is made local.
function(sigmill_sealed_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;EXPORT;OPTIONS;RENAME")
  set(objects sigmill_${name}_objects)
  add_library(${objects} OBJECT ${arg_SOURCES})
  target_link_libraries(${objects} PRIVATE sigmill_options)
  set_target_properties(${objects} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  # Linked last, so that these options override the project's.
  add_library(${objects}_options INTERFACE)
  target_compile_options(${objects}_options INTERFACE
    $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique> ${arg_OPTIONS})
  target_link_libraries(${objects} PRIVATE ${objects}_options)

  list(APPEND arg_EXPORT ___asan_globals_registered) # a flag that all of a program must share
  list(TRANSFORM arg_EXPORT PREPEND --keep-global-symbol=)
  list(TRANSFORM arg_RENAME PREPEND --redefine-sym=)
  set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${name}.sealed.o)
  add_custom_command(
    OUTPUT ${sealed}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation $<TARGET_OBJECTS:${objects}> -o ${sealed}
    COMMAND ${CMAKE_OBJCOPY} --wildcard ${arg_EXPORT} ${arg_RENAME} ${sealed}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMENT "Sealing ${name}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(sigmill_${name} STATIC ${sealed})
  set_target_properties(sigmill_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(sigmill_${name} PUBLIC sigmill_mldsa)
endfunction()

# The instruction sets that this target processor can have, and the flags for each. The vector code
# is optimised in every kind of build: it is only constant-time, and only tested, as optimised.
set(SIGMILL_ISAS portable)
set(SIGMILL_portable_OPTIONS ${SIGMILL_OPTIMIZE})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  list(APPEND SIGMILL_ISAS avx2 avx512)
  set(SIGMILL_avx2_OPTIONS ${SIGMILL_OPTIMIZE} -mavx2 -mbmi -mbmi2 -mpopcnt)
  # GCC 12's own AVX-512 intrinsics read a variable that they leave undefined on purpose.
  set(SIGMILL_avx512_OPTIONS ${SIGMILL_avx2_OPTIONS} -mavx512f -mavx512bw -mavx512dq -mavx512vl
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  if(SIGMILL_SANITIZE)  # it is slow to instrument, and AVX2 runs the same source
    list(APPEND SIGMILL_avx512_OPTIONS -fno-sanitize=all)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND SIGMILL_ISAS neon)
  set(SIGMILL_neon_OPTIONS ${SIGMILL_OPTIMIZE})
endif()

# sigmill_isa_library(NAME ISA SOURCE EXPORT) compiles SOURCE for one instruction set, which it knows
# as the namespace SIGMILL_ISA and the header SIGMILL_ISA_HEADER, into sigmill_NAME_ISA.
function(sigmill_isa_library name isa source export)
  sigmill_sealed_library(${name}_${isa}
    SOURCES ${source}
    EXPORT ${export}
    OPTIONS ${SIGMILL_${isa}_OPTIONS} -DSIGMILL_ISA=${isa}
            "-DSIGMILL_ISA_HEADER=\"cpu_fallback/${isa}/isa.h\"" ${ARGN})
endfunction()
