// The server's configuration. docs/configuration.md describes each setting.
#pragma once

#include <chrono>
#include <string>

#include "absl/status/statusor.h"
#include "host/options.h"
#include "keys/passphrase.h"
#include "server/audit/log.h"
#include "server/config/tls_files.h"
#include "server/core/rules/policy.h"

namespace sigmill::server {

struct Config {
  std::string file;  // that this was read from, if any

  std::string keys;
  keys::PassphraseSource passphrase;
  std::string listen = "127.0.0.1:50051";
  std::string monitoring = "127.0.0.1:9464";  // the setting `http`
  std::string api;                            // empty for none
  std::vector<std::string> host_names;
  bool manage_keys = false;
  bool require_encrypted_keys = false;
  bool short_prehash = false;
  bool kms = false;
  bool allow_insecure = false;
  TlsFiles tls;
  bool monitoring_tls = false;
  EngineOptions engine;
  std::optional<size_t> memory_bytes;
  std::optional<size_t> connections;
  size_t streams_per_caller = 128;
  std::chrono::seconds connection_age{300};
  std::chrono::seconds shutdown_delay{0};
  std::chrono::seconds shutdown_drain{20};
  AuditOptions audit;

  Policy policy;
  std::string fixed_settings;  // all of the file but the policy, to tell if it has changed
};

// Relative paths in it start from the folder of `file`.
absl::StatusOr<Config> ParseConfig(std::string_view text, const std::string& file);

// It reads the access keys' secrets too.
absl::StatusOr<Config> ReadConfig(const std::string& file);

}  // namespace sigmill::server
