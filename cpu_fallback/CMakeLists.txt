sigmill_library(reference
  SOURCES reference/encoding.cc reference/reference.cc reference/ring.cc
  LINKS sigmill_mldsa)

sigmill_library(cpu SOURCES cpu_backends.cc LINKS sigmill_reference)
foreach(isa IN LISTS SIGMILL_ISAS)
  sigmill_isa_library(batch ${isa} batch/instance.cc "*NewBackend*")
  target_link_libraries(sigmill_cpu PRIVATE sigmill_batch_${isa})
endforeach()
