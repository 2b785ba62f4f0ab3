// A public key for the library in embedded/.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mldsa/key.h"

namespace sigmill::keys {

// The members of a sigmill_mldsaNN_prepared_key.
struct FirmwareKey {
  explicit FirmwareKey(const PublicKey& key);

  WideSeed hash;              // tr
  std::vector<int32_t> rows;  // of the matrix (A | -t1), after the NTT
};

// C source that defines NAME_mldsaNN_public_key, or NAME_mldsaNN_prepared_key.
std::string PublicKeyC(const PublicKey& key, std::string_view name, bool prepared);

}  // namespace sigmill::keys
