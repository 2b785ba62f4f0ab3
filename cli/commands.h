// The commands, and what the command line tells them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/load.h"
#include "keys/private_key.h"
#include "server/config.h"

namespace sigmill::cli {

enum class Exit : uint8_t { kOk = 0, kItemFailed = 1, kUsage = 2, kUnreachable = 3 };

struct Arguments {
  // All of it for serve. The other commands use the key directory, its passphrase and the engine.
  server::Config config;
  bool check = false;

  std::string key_name;
  std::string key_file;
  std::string public_key_file;
  uint32_t key_version = 0;
  std::optional<Algorithm> algorithm;

  std::optional<std::string> other_passphrase_file;  // of a key that is imported or exported
  keys::Format format = keys::Format::kPem;
  std::optional<keys::Form> form;
  bool stage = false;
  bool activate = false;
  bool json = false;

  client::Options server;  // but for what the next four files hold
  std::string ca_file;
  std::string certificate_file;
  std::string private_key_file;
  std::string token_file;

  std::vector<std::string> files;
  std::optional<std::string> lines;
  std::optional<std::string> jsonl;
  std::optional<std::string> out;
  std::optional<std::string> signatures;
  std::string context;
  const PreHash* prehash = nullptr;
  bool deterministic = false;
  bool jws = false;
  bool resume = false;

  client::LoadShape load = {.items = 256, .message_bytes = 32};
  std::optional<size_t> concurrency;
  std::optional<double> rate;
  double seconds = 5;
};

// An error ends the program with its message, and with kUnreachable or kUsage.
absl::StatusOr<Exit> CreateKey(const Arguments& arguments);  // or imports `key_file`
absl::StatusOr<Exit> RotateKey(const Arguments& arguments);
absl::StatusOr<Exit> DisableKey(const Arguments& arguments);
absl::StatusOr<Exit> EnableKey(const Arguments& arguments);
absl::StatusOr<Exit> ListKeys(const Arguments& arguments);
absl::StatusOr<Exit> PrintPublicKey(const Arguments& arguments);
absl::StatusOr<Exit> ExportKey(const Arguments& arguments);
absl::StatusOr<Exit> NewToken(const Arguments& arguments);
absl::StatusOr<Exit> Serve(const Arguments& arguments);
absl::StatusOr<Exit> Sign(const Arguments& arguments);
absl::StatusOr<Exit> Verify(const Arguments& arguments);
absl::StatusOr<Exit> Bench(const Arguments& arguments);
absl::StatusOr<Exit> RunSelfTests(const Arguments& arguments);
absl::StatusOr<Exit> PrintInfo(const Arguments& arguments);

}  // namespace sigmill::cli
