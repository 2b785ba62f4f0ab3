# The options that all of the project's code is compiled with.

add_library(sigmill_options INTERFACE)
target_include_directories(sigmill_options INTERFACE ${PROJECT_SOURCE_DIR})
set(warnings -Wall -Wextra -Wshadow -Wnon-virtual-dtor $<$<BOOL:${SIGMILL_WERROR}>:-Werror>)
target_compile_options(sigmill_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

# A project that fetches this one may have no build type, and would sign many times slower.
target_compile_options(sigmill_options INTERFACE "$<$<AND:$<CONFIG:>,$<COMPILE_LANGUAGE:CXX>>:-O2>")

# Lazy binding would save the vector registers, and the secrets in them, on the stack.
target_link_options(sigmill_options INTERFACE LINKER:-z,now,-z,relro)

if(SIGMILL_SANITIZE)
  target_compile_options(sigmill_options INTERFACE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${SIGMILL_SANITIZE};-fno-sanitize-recover=all>")
  target_link_options(sigmill_options INTERFACE -fsanitize=${SIGMILL_SANITIZE})
endif()
if(SIGMILL_SANITIZE MATCHES address)  # the same checks as calls, which GCC compiles twice as fast
  target_compile_options(sigmill_options INTERFACE
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=asan-instrumentation-with-call-threshold=0>)
endif()
if(SIGMILL_CHECK_CONSTANT_TIME)
  target_compile_definitions(sigmill_options INTERFACE SIGMILL_CHECK_CONSTANT_TIME)
endif()

# Most of a file's time goes on its libraries' headers, so those of the upper half are compiled in
# groups.
function(sigmill_join_sources target)
  if(target MATCHES "agent|base|cli|host|keys|server|unit|fuzz|sigmill-(c|pkcs11|provider)$")
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  endif()
endfunction()

# sigmill_library(NAME SOURCES file... [LINKS library...]) defines the static library sigmill_NAME.
function(sigmill_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(sigmill_${name} STATIC ${arg_SOURCES})
  target_link_libraries(sigmill_${name} PUBLIC sigmill_options ${arg_LINKS})
  sigmill_join_sources(sigmill_${name})
endfunction()
