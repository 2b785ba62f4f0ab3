// --server, and the flags that say how to reach it.
#pragma once

#include "base/environment.h"
#include "cli/flags/values.h"
#include "client/options.h"

namespace sigmill::cli {

class ServerFlags {
 public:
  explicit ServerFlags(CLI::App& app);
  ServerFlags(const ServerFlags&) = delete;

  [[nodiscard]] CLI::Option* flag() const { return flag_; }
  [[nodiscard]] bool given() const { return !options_.address.empty(); }
  [[nodiscard]] std::chrono::milliseconds timeout() const { return options_.timeout; }
  [[nodiscard]] std::vector<std::string> files() const {
    return {files_.ca, files_.certificate, files_.private_key, files_.token};
  }

  // With what those files hold.
  [[nodiscard]] absl::StatusOr<client::Options> Read() const;

 private:
  client::Options options_;
  client::CredentialFiles files_ = {Variable("SIGMILL_TLS_CA"), Variable("SIGMILL_TLS_CERT"),
                                    Variable("SIGMILL_TLS_KEY"), ""};
  CLI::Option* const flag_;
};

}  // namespace sigmill::cli
