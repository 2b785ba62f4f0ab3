sigmill_library(self_test SOURCES self_test.cc LINKS sigmill_mldsa)

# The engine calls cuda/gpu.h. A program links sigmill_cuda, or the simulator's build of it.
sigmill_library(host
  SOURCES crossover.cc engine.cc gpu_service.cc lane.cc runner.cc work_queue.cc
  LINKS sigmill_cpu sigmill_self_test absl::cord absl::inlined_vector absl::statusor absl::strings
        OpenSSL::Crypto Threads::Threads)

set(sources cuda/gpu.cc cuda/key_pool.cc cuda/stream.cc cuda/stream_worker.cc)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(SIGMILL_CUDA_HOST_SOURCES ${sources} PARENT_SCOPE)
if(SIGMILL_HAVE_CUDA)
  sigmill_library(cuda SOURCES ${sources} LINKS sigmill_kernels sigmill_mldsa)
else()
  sigmill_library(cuda SOURCES cuda/absent.cc LINKS sigmill_mldsa)
endif()
