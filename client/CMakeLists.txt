# Apart, so that a program which signs in its own process needs no gRPC, and a client no engine.
sigmill_library(signer SOURCES any_size.cc document.cc LINKS sigmill_base)
sigmill_library(local_signer SOURCES local_signer.cc LINKS sigmill_signer sigmill_host sigmill_keys)
sigmill_library(client
  SOURCES channel.cc client.cc endpoint.cc options.cc key_calls.cc load.cc merger.cc packed.cc
          retrier.cc tls_diagnosis.cc upload.cc
  LINKS sigmill_signer sigmill_keys sigmill_keys_proto)
