sigmill_library(client SOURCES client.cc LINKS sigmill_mldsa sigmill_proto absl::statusor)
