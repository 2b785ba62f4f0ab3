sigmill_library(keys
  SOURCES directory.cc encoding.cc files.cc
  LINKS sigmill_reference absl::cleanup absl::statusor absl::strings OpenSSL::Crypto)
