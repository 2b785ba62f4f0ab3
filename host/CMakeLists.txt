find_package(Boost CONFIG REQUIRED)

sigmill_library(self_test SOURCES self_test.cc LINKS sigmill_mldsa)

# The engine calls cuda/gpu.h. A program links sigmill_cuda, or the simulator's build of it.
sigmill_library(host
  SOURCES engine.cc cpu/service.cc gpu/fleet.cc gpu/sample_check.cc gpu/service.cc queue/buffer_pool.cc
          queue/fair_queue.cc queue/scheduler.cc worker/runner.cc
  LINKS sigmill_base sigmill_cpu sigmill_self_test absl::base absl::cord absl::flat_hash_set
        absl::inlined_vector absl::statusor absl::strings Boost::headers OpenSSL::Crypto
        Threads::Threads)

# The simulator compiles these too, and has a driver.cc of its own.
set(sources chunk_runner.cc driver_thread.cc gpu.cc key_pool.cc sizes.cc stream.cc stream_resources.cc
    upload_buffer.cc)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/cuda/)
set(SIGMILL_CUDA_HOST_SOURCES ${sources} PARENT_SCOPE)
if(SIGMILL_HAVE_CUDA)
  sigmill_library(cuda SOURCES ${sources} cuda/driver.cc LINKS sigmill_mldsa sigmill_kernels)
else()
  sigmill_library(cuda SOURCES cuda/absent.cc LINKS sigmill_mldsa)
endif()
