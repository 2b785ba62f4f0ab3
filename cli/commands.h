// The commands, and what the command line tells them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "host/options.h"
#include "server/server.h"

namespace sigmill::cli {

enum class Exit : uint8_t { kOk = 0, kItemFailed = 1, kUsage = 2, kUnreachable = 3 };

struct Arguments {
  EngineOptions engine;
  server::ServerOptions ports;

  std::string key_name;
  std::string key_directory;
  std::string key_file;
  std::string public_key_file;
  uint32_t key_version = 0;
  std::string server;
  std::string algorithm = "ML-DSA-65";
  std::string format = "pem";

  std::vector<std::string> files;
  std::optional<std::string> lines;
  std::optional<std::string> jsonl;
  std::optional<std::string> out;
  std::optional<std::string> signatures;
  std::string context;
  bool deterministic = false;
};

// An error ends the program with its message, and with kUnreachable or kUsage.
absl::StatusOr<Exit> CreateKey(const Arguments& arguments);
absl::StatusOr<Exit> ImportKey(const Arguments& arguments);
absl::StatusOr<Exit> PrintPublicKey(const Arguments& arguments);
absl::StatusOr<Exit> Serve(const Arguments& arguments);
absl::StatusOr<Exit> Sign(const Arguments& arguments);
absl::StatusOr<Exit> Verify(const Arguments& arguments);
absl::StatusOr<Exit> RunSelfTests(const Arguments& arguments);
absl::StatusOr<Exit> PrintInfo(const Arguments& arguments);

}  // namespace sigmill::cli
