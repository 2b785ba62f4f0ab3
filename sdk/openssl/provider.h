// What the parts of the provider share. It is built against OpenSSL 3.0, and runs in any later one.
#pragma once

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/params.h>

#include <optional>
#include <string>
#include <type_traits>

#include "sdk/c/owned.h"

namespace sigmill::provider {

// One for each library context that has loaded it.
class Provider {
 public:
  Provider(const OSSL_CORE_HANDLE* core, const OSSL_DISPATCH* from_core);

  // It is opened at the first need, so a program that names no key of ours starts no agent.
  capi::SharedHandle Handle();

  // Whether this OpenSSL reads and writes ML-DSA's keys and certificates, as it does from 3.5 on.
  [[nodiscard]] bool core_knows_ml_dsa() const { return core_knows_ml_dsa_; }

  // For the BIOs that OpenSSL hands to an encoder or a decoder.
  OSSL_FUNC_BIO_read_ex_fn* read = nullptr;
  OSSL_FUNC_BIO_write_ex_fn* write = nullptr;
  OSSL_FUNC_BIO_gets_fn* read_line = nullptr;

  // Gives what `body` returns, or 1 if that is nothing. An exception goes on OpenSSL's queue of
  // errors, and gives 0 or null.
  auto Guarded(auto body) const {
    using Returned = decltype(body());
    try {
      if constexpr (std::is_void_v<Returned>) {
        return body(), 1;
      } else {
        return body();
      }
    } catch (const capi::Failure& failure) {
      Raise(failure.status, "%s", failure.what());
    } catch (const std::exception& error) {
      Raise(SIGMILL_INTERNAL, "%s", error.what());
    }
    return std::conditional_t<std::is_void_v<Returned>, int, Returned>();
  }

 private:
  void Raise(sigmill_status reason, const char* format, ...) const;

  const OSSL_CORE_HANDLE* const core_;
  OSSL_FUNC_core_new_error_fn* new_error_ = nullptr;
  OSSL_FUNC_core_vset_error_fn* set_error_ = nullptr;
  bool core_knows_ml_dsa_ = false;
  std::string settings_file_;
  capi::SharedHandle handle_;  // under the ForkLock
};

// It never changes, so copies of a key and operations with it share it.
struct KeyMaterial {
  static std::shared_ptr<const KeyMaterial> InMemory(const capi::SharedKey& key);
  static std::shared_ptr<const KeyMaterial> Open(Provider& provider, std::string_view uri);

  [[nodiscard]] Algorithm algorithm() const { return capi::FromC(info->algorithm); }

  capi::SharedInfo info;
  capi::SharedKey signer;  // null for a public key
  capi::SharedKey verifier;
  std::string uri = {};  // with the version, unless the key is in memory
};

// What OpenSSL calls key data.
struct KeyData {
  Provider& provider;
  Algorithm algorithm;
  std::shared_ptr<const KeyMaterial> material = {};  // null while it is only a parameter set
};

// Hands it to the callback of a store or a decoder.
int PassKey(const KeyData& key, OSSL_CALLBACK* callback, void* argument);

inline void Require(bool condition, const char* otherwise) {
  if (!condition) throw capi::Failure(SIGMILL_BAD_ARGUMENT, otherwise);
}

// Null if the list lacks it.
inline std::optional<Bytes> OctetsIn(const OSSL_PARAM* parameters, const char* name) {
  const OSSL_PARAM* const found = OSSL_PARAM_locate_const(parameters, name);
  if (found == nullptr) return std::nullopt;
  Require(found->data_type == OSSL_PARAM_OCTET_STRING, "a parameter is not an octet string");
  return capi::FromC({found->data, found->data_size});
}

// Sets the parameter of that name, if it is asked for.
inline void SetParameter(OSSL_PARAM* asked, const char* name, auto set, auto... value) {
  OSSL_PARAM* const found = OSSL_PARAM_locate(asked, name);
  Require(found == nullptr || set(found, value...) == 1, "a parameter has the wrong type or size");
}

inline OSSL_PARAM Octets(const char* name, sigmill_bytes bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<void*>(bytes.data), bytes.size);
}

// OSSL_PARAM_construct_utf8_string would want it writable.
inline OSSL_PARAM Text(const char* name, std::string_view text) {
  return OSSL_PARAM_construct_utf8_string(name, const_cast<char*>(text.data()), text.size());
}

// The compiler checks the function against OpenSSL's type for it.
template <class Type>
OSSL_DISPATCH Entry(int id, Type* function) {
  return {id, reinterpret_cast<void (*)()>(function)};
}

const OSSL_DISPATCH* KeyManagement(Algorithm algorithm);
const OSSL_DISPATCH* Signature(Algorithm algorithm);
const OSSL_DISPATCH* Store();
const OSSL_DISPATCH* PemEncoder(Algorithm algorithm);
const OSSL_DISPATCH* PemDecoder();
const OSSL_DISPATCH* ReferenceDecoder(Algorithm algorithm);
int GetCapabilities(void* provider, const char* capability, OSSL_CALLBACK* callback,
                    void* argument);

}  // namespace sigmill::provider
