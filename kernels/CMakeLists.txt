if(SIGMILL_HAVE_CUDA)
  sigmill_kernel_library(kernels pipeline.cu)
endif()
