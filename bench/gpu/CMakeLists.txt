if(NOT SIGMILL_TESTS)
  return()  # these programs need the known-answer suite and the simulator
endif()

sigmill_library(rig_settings SOURCES settings.cc LINKS sigmill_mldsa)
sigmill_library(rig
  SOURCES compare.cc profile.cc rig.cc throughput.cc
  LINKS sigmill_rig_settings sigmill_host sigmill_known_answers)

add_executable(sigmill-rig-simt main.cc)
target_link_libraries(sigmill-rig-simt PRIVATE sigmill_rig sigmill_host sigmill_cuda_simt)

add_executable(sigmill-host-cost host_cost.cc)
target_link_libraries(sigmill-host-cost PRIVATE sigmill_rig_settings sigmill_host sigmill_cuda_simt)
add_test(NAME bench.host_cost COMMAND sigmill-host-cost sms=4 batch=32 count=20000)

sigmill_answer_tests(simulated_cuda "" sigmill-rig-simt answers cuda)
add_test(NAME answers.simulated_cuda.one_warp
  COMMAND sigmill-rig-simt answers warps=1 block-messages=128 cuda batches=33 edges)
add_test(NAME answers.simulated_cuda.verified COMMAND sigmill-rig-simt compare count=100)

if(NOT SIGMILL_HAVE_CUDA)
  return()
endif()
add_executable(sigmill-rig main.cc)
target_link_libraries(sigmill-rig PRIVATE sigmill_rig sigmill_host sigmill_cuda)
sigmill_answer_tests(cuda "accumulated=10000" sigmill-rig answers cuda)
