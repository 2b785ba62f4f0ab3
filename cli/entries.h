// The INPUT of sign and verify, as a sequence of entries.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/commands.h"
#include "cli/io.h"
#include "mldsa/message.h"

namespace sigmill::cli {

struct Entry {
  [[nodiscard]] Message message() const {
    return {is_mu ? Message::Kind::kMu : Message::Kind::kPure, AsBytes(payload), AsBytes(context)};
  }

  // A large entry is not held or sent whole. It goes as mu, which depends on the key.
  [[nodiscard]] bool large() const;

  // mu under each of the public keys' hashes. It uses up `rest`.
  absl::StatusOr<std::vector<WideSeed>> ComputeMus(std::span<const WideSeed> trs);

  std::string id;      // for a file, its path
  absl::Status fault;  // with its place
  bool unreadable = false;
  bool is_mu = false;
  std::string context;
  std::string payload;
  std::optional<Input> rest;  // of a large file
};

// Gives the next entry, or nothing at the end. An error is one that ends all reading.
using Entries = std::function<absl::StatusOr<std::optional<Entry>>()>;

absl::StatusOr<Entries> OpenEntries(const Arguments& arguments);

// Whether the input is one file, so that a flag may name its signature.
bool IsOneFile(const Arguments& arguments);

}  // namespace sigmill::cli
