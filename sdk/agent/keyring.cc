#include "sdk/agent/keyring.h"

#include <syslog.h>

#include <map>
#include <mutex>

#include "base/retry.h"
#include "base/status.h"
#include "client/client.h"
#include "client/local_signer.h"
#include "keys/directory/layout.h"

namespace sigmill::agent {
namespace {

class ServerKeys final : public Keyring {
 public:
  explicit ServerKeys(std::shared_ptr<client::Remote> server) : server_(std::move(server)) {}

  absl::StatusOr<std::shared_ptr<client::Signer>> SignerFor(const std::string& /*name*/) override {
    return server_;
  }

  absl::StatusOr<keys::Changed> Change(const keys::Change& change) override {
    return server_->ChangeKey(change);
  }

  absl::StatusOr<std::vector<keys::KeySummary>> Describe(const std::string& only) override {
    return server_->DescribeKeys(only);
  }

 private:
  const std::shared_ptr<client::Remote> server_;
};

// A daemon keeps its handle for months, so what was read of a key is good only for a moment.
class DirectoryKeys final : public Keyring {
 public:
  DirectoryKeys(Settings settings, std::shared_ptr<Engine> engine)
      : settings_(std::move(settings)), engine_(std::move(engine)) {}

  absl::StatusOr<std::shared_ptr<client::Signer>> SignerFor(const std::string& name) override {
    return Read(name);
  }

  absl::StatusOr<keys::Changed> Change(const keys::Change& change) override {
    auto changed = keys::Apply(change, settings_.keys, {settings_.passphrase});
    if (absl::IsPermissionDenied(changed.status())) return OfDirectory(changed.status());
    const std::lock_guard lock(mutex_);
    for (auto& [any, reading] : readings_) reading.time -= kGoodFor;
    return changed;
  }

  absl::StatusOr<std::vector<keys::KeySummary>> Describe(const std::string& only) override {
    SIGMILL_ASSIGN_OR_RETURN(const auto signer, Read(only));
    return keys::KeySummary::OfAll(signer->directory(), only);
  }

 private:
  absl::StatusOr<std::shared_ptr<client::LocalSigner>> Read(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const Clock::time_point now = Clock::now();
    Reading& last = readings_[name];
    if (last.signer == nullptr || now - last.time > kGoodFor) {
      auto directory = keys::KeyDirectory::Load(
          settings_.keys, {.passphrase = settings_.passphrase,
                           .only = name,
                           .previous = last.signer ? &last.signer->directory() : nullptr});
      if (!directory.ok()) return OfDirectory(directory.status());
      last = {now, std::make_shared<client::LocalSigner>(engine_, *std::move(directory))};
      if (settings_.short_prehash) last.signer->AllowShortPreHashes();
    }
    const auto signer = last.signer;
    if (signer->directory().keys().empty()) readings_.erase(name);
    return signer;
  }

  static constexpr std::chrono::milliseconds kGoodFor{250};

  struct Reading {
    Clock::time_point time;
    std::shared_ptr<client::LocalSigner> signer;
  };

  static absl::Status OfDirectory(const absl::Status& status) {
    if (absl::IsPermissionDenied(status)) return absl::UnauthenticatedError(status.message());
    return absl::IsUnauthenticated(status) ? status : WithHint(status, kBadSettings, 1);
  }

  const Settings settings_;
  const std::shared_ptr<Engine> engine_;
  std::mutex mutex_;
  std::map<std::string, Reading> readings_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Keyring>> Keyring::Open(Settings settings) {
  if (settings.keys.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(auto server, client::Connect(std::move(settings.server)));
    return std::make_unique<ServerKeys>(std::move(server));
  }
  SIGMILL_RETURN_IF_ERROR(keys::ListKeyFiles(settings.keys).status());
  EngineOptions options;
  options.backend = settings.backend;
  options.log = [](Severity severity, const std::string& text) {
    if (severity != Severity::kInfo) syslog(LOG_WARNING, "%s", text.c_str());
  };
  SIGMILL_ASSIGN_OR_RETURN(auto engine, client::LocalSigner::StartEngine(std::move(options)));
  return std::make_unique<DirectoryKeys>(std::move(settings), std::move(engine));
}

}  // namespace sigmill::agent
