sigmill_library(mldsa SOURCES backend.cc message.cc shake.cc)
