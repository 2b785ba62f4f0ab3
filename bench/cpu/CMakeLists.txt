find_package(benchmark CONFIG REQUIRED)

# The peers are loaded at run time, from where ./dev bench has built them.
add_executable(sigmill-peers EXCLUDE_FROM_ALL contenders.cc peers.cc)
target_link_libraries(sigmill-peers PRIVATE sigmill_cpu benchmark::benchmark ${CMAKE_DL_LIBS})

add_executable(sigmill-micro EXCLUDE_FROM_ALL micro_main.cc)
target_link_libraries(sigmill-micro PRIVATE sigmill_cpu benchmark::benchmark)
foreach(isa IN LISTS SIGMILL_ISAS)
  sigmill_isa_library(micro ${isa} micro.cc "*MicroBenchmarksE*")
  set_target_properties(sigmill_micro_${isa} sigmill_micro_${isa}_objects PROPERTIES EXCLUDE_FROM_ALL ON)
  target_link_libraries(sigmill-micro PRIVATE sigmill_micro_${isa})
endforeach()
