add_subdirectory(gpu)
if(SIGMILL_BENCHMARKS)
  add_subdirectory(cpu)
endif()
