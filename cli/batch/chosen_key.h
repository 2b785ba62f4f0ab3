// The KEY of sign and verify, on the signer that has it.
#pragma once

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/signer.h"
#include "keys/formats/public_key.h"

namespace sigmill::cli {

struct ChosenKey {
  [[nodiscard]] absl::Status CheckVersion(uint32_t version) const {
    if (std::ranges::count(versions.enabled, version) != 0) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat("the key has no version ", version,
                                            ", or it is disabled; the enabled ones are ",
                                            absl::StrJoin(versions.enabled, ", ")));
  }

  // Where that is known without asking.
  [[nodiscard]] std::optional<Algorithm> AlgorithmOf(uint32_t version) const {
    if (!public_keys.empty()) return public_keys.at(version)->algorithm;
    return version == 0 || version == versions.current ? versions.algorithm : std::nullopt;
  }

  std::unique_ptr<client::Signer> signer;
  KeyName key;                        // the name is empty for a key from a file
  client::KeyVersions versions;       // as they were at the start
  keys::PublicKeys public_keys = {};  // of --public-key, which the versions count from 0
};

}  // namespace sigmill::cli
