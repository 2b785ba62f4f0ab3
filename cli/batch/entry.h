// One item of sign or verify.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/files/input_file.h"
#include "cli/terminal/progress.h"
#include "client/document.h"

namespace sigmill::cli {

struct Entry {
  // A JWS holds its payload, so that must fit in memory, and the token in a line.
  static constexpr size_t kMaxJwsPayloadBytes = size_t{16} << 20;

  [[nodiscard]] Message message() const {
    return {kind, borrowed.value_or(AsBytes(payload)), AsBytes(context), hash};
  }

  // It points into the entry, and sets `fault` if `rest` cannot be read.
  client::Document AsDocument(Progress& progress);

  // These two do nothing to a faulty entry, and set `fault` if they fail. They use up `rest`.
  void ReplaceWithDigest(const PreHash& function, Progress& progress);
  void PrepareAsJwsPayload(bool is_token = false);  // a token may be twice as long

  // Sets `fault`, with the entry's place, unless it has one.
  void Fail(const absl::Status& status);

  std::string id;  // for a file, its path
  std::string signature_file;
  size_t line = 0;     // 0 for a file
  absl::Status fault;  // with its place
  bool unreadable = false;
  Message::Kind kind = Message::Kind::kPure;
  const PreHash* hash = nullptr;
  std::string context;
  std::string payload;
  std::optional<Bytes> borrowed;  // in place of the payload
  std::unique_ptr<Input> rest;    // of a large file
  size_t unread_bytes = 0;        // that Entries::load will add, about
  uint64_t weight = 0;            // its share of the progress bar, but for `rest`
};

// A line that sign wrote, or a signature's file.
struct SignatureRecord {
  std::optional<std::string> id;
  SharedBytes signature;
  std::string token;  // a JWS, in place of the signature
  uint32_t key_version = 0;
};

// An entry with the signature that it is said to have.
struct Item : Entry {
  SignatureRecord record;
  std::string record_line = {};  // that is still to be parsed
  size_t record_line_number = 0;
  std::string kid = {};            // that its token names
  absl::Status token_claims = {};  // what is wrong with them, if the signature is valid
  bool kept = false;               // an earlier run's signature stands
};

}  // namespace sigmill::cli
