// Owning pointers to OpenSSL's objects, and the calls that several folders make.
#pragma once

#include <openssl/bio.h>
#include <openssl/sha.h>

#include <array>
#include <memory>

#include "mldsa/params.h"

namespace sigmill {

template <class T, void (*Free)(T*)>
struct Freer {
  void operator()(T* object) const { Free(object); }
};
template <class T, void (*Free)(T*)>
using Owned = std::unique_ptr<T, Freer<T, Free>>;

using Bio = Owned<BIO, BIO_free_all>;

// It reads from `bytes`, which must outlive it.
inline Bio ReadFrom(Bytes bytes) {
  return Bio(bytes.empty() ? BIO_new(BIO_s_mem())
                           : BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

using Sha256Digest = std::array<uint8_t, SHA256_DIGEST_LENGTH>;

inline Sha256Digest Sha256(Bytes bytes) {
  Sha256Digest digest{};
  SHA256(bytes.data(), bytes.size(), digest.data());
  return digest;
}

}  // namespace sigmill
