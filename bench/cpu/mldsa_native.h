// The functions of mldsa-native, from a shared library that ./dev has built for one parameter set.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace sigmill::bench {

template <class Signature>
Signature* Symbol(void* library, const std::string& name) {
  void* const address = dlsym(library, name.c_str());
  if (address == nullptr) throw std::runtime_error("the peer lacks " + name);
  return reinterpret_cast<Signature*>(address);
}

struct MldsaNativeApi {
  using In = const uint8_t*;
  using Generate = int(uint8_t* pk, uint8_t* sk, In seed);
  using Sign = int(uint8_t* signature, size_t* size, In message, size_t, In prefix, size_t, In rnd,
                   In sk, int is_mu);
  using Verify = int(In signature, size_t, In message, size_t, In context, size_t, In pk);

  explicit MldsaNativeApi(void* library)
      : generate(Symbol<Generate>(library, "peer_keypair_internal")),
        sign(Symbol<Sign>(library, "peer_signature_internal")),
        verify(Symbol<Verify>(library, "peer_verify")) {}

  Generate* generate;
  Sign* sign;
  Verify* verify;
};

}  // namespace sigmill::bench
