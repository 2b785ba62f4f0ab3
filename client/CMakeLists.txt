sigmill_library(client
  SOURCES channel.cc client.cc load.cc retrier.cc
  LINKS sigmill_base sigmill_proto)
