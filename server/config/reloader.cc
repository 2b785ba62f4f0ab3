#include "server/config/reloader.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "base/status.h"
#include "base/text.h"
#include "base/thread_name.h"
#include "keys/directory/layout.h"
#include "keys/files.h"
#include "server/config/warnings.h"

namespace sigmill::server {

Reloader::Reloader(Config config)
    : config_(std::move(config)),
      // A log may be kept among the keys, and must not count as a change.
      key_files_({"keys",
                  [this] {
                    return FingerprintOfFolder(config_.keys, keys::IsPartOfLayout) +
                           Fingerprint({config_.passphrase.file});
                  },
                  std::bind_front(&Reloader::LoadKeys, this)},
                 config_.engine.log),
      marks_({.name = "marks",
              .fingerprint =
                  [this] {
                    return FingerprintOfFolder(config_.keys, [](const std::string& name) {
                      return name.ends_with(keys::kDisabledMark) ||
                             name.ends_with(keys::kRetiredMark);
                    });
                  },
              .load =
                  [this](const auto& /*stop*/) {
                    ApplyRevocations();
                    return absl::OkStatus();
                  },
              .settles = false},
             [](Severity, const std::string&) {}) {
  state_.Publish({.policy = std::make_shared<Policy>(config_.policy),
                  .keys = nullptr,
                  .short_prehash = config_.short_prehash,
                  .sealing_key = config_.audit.key,
                  .any_user = config_.allow_insecure});
  if (!config_.file.empty()) {
    const auto fingerprint = [this] {
      const std::shared_ptr<const State> state = state_.get();
      std::vector<std::string> files = {config_.file};
      for (const auto& [id, key] : state->policy->access_keys) files.push_back(key.secret_file);
      return Fingerprint(files);
    };
    policy_files_.emplace(
        Watcher::Part{"policy", fingerprint, [this](const auto& /*stop*/) { return LoadPolicy(); }},
        config_.engine.log);
  }
  if (const TlsFiles& tls = config_.tls; !tls.certificate.empty()) {
    tls_files_.emplace(
        Watcher::Part{
            "tls", [&] { return Fingerprint({tls.certificate, tls.private_key, tls.client_ca}); },
            [this](const auto& /*stop*/) { return LoadTls(); }},
        config_.engine.log);
  }
}

absl::StatusOr<std::shared_ptr<Reloader>> Reloader::Load(const Config& config) {
  std::shared_ptr<Reloader> reloader(new Reloader(config));
  if (reloader->policy_files_) SIGMILL_RETURN_IF_ERROR(reloader->LoadPolicy());
  const AuditOptions& audit = config.audit;
  const std::string memory =
      audit.chain_file.empty() ? BesideLog(audit.file, ".keys") : audit.chain_file + ".keys";
  if (!audit.file.empty() && !memory.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(reloader->memory_, KeyMemory::Read(memory));
  }
  SIGMILL_RETURN_IF_ERROR(reloader->LoadKeys({}));
  if (!config.audit.key.empty())
    SIGMILL_RETURN_IF_ERROR(reloader->state_.get()->SealingKey().status());
  if (reloader->tls_files_) SIGMILL_RETURN_IF_ERROR(reloader->LoadTls());
  for (const std::string& warning : WarningsOfFiles(config))
    config.engine.log(Severity::kWarning, warning);
  return reloader;
}

std::vector<Watcher*> Reloader::watchers() {
  std::vector<Watcher*> all = {&key_files_, &marks_};
  if (policy_files_) all.push_back(&*policy_files_);
  if (tls_files_) all.push_back(&*tls_files_);
  return all;
}

void Reloader::Launch(Watcher& watcher) {
  std::packaged_task<void(std::shared_ptr<Reloader>)> run([&watcher](const auto& self) {
    NameThisThread("reloader");
    watcher.Run(self->stop_.get_token());
  });
  std::future<void> ended = run.get_future();
  threads_.emplace_back(std::thread(std::move(run), shared_from_this()), std::move(ended));
}

void Reloader::Start() {
  for (Watcher* watcher : watchers()) Launch(*watcher);
}

void Reloader::StartRemembering() {
  if (!memory_) return;
  const std::lock_guard lock(marking_);
  Launch(memory_file_.emplace(
      Watcher::Part{.name = "the record of the keys' states",
                    .fingerprint = [] { return std::string(); },
                    .load = [this](const auto& /*stop*/) { return WriteMemory(); },
                    .settles = false},
      [this](Severity severity, const std::string& text) {
        if (severity == Severity::kError) config_.engine.log(severity, text);
      }));
  memory_file_->Reload();
}

absl::Status Reloader::WriteMemory() {
  std::unique_lock lock(marking_);
  std::string text = memory_->Text();
  lock.unlock();
  if (text != remembered_)
    SIGMILL_RETURN_IF_ERROR(keys::ReplaceFile(memory_->file(), AsBytes(text)));
  remembered_ = std::move(text);
  return absl::OkStatus();
}

void Reloader::Stop() {
  Observe(nullptr);
  if (memory_file_ && !threads_.empty())
    memory_file_->CatchUp(stop_.get_token(), std::chrono::seconds(1));
  stop_.request_stop();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  for (auto& [thread, ended] : std::exchange(threads_, {})) {
    ended.wait_until(deadline) == std::future_status::ready ? thread.join() : thread.detach();
  }
}

void Reloader::ReloadAll() { std::ranges::for_each(watchers(), &Watcher::Reload); }

void Reloader::Observe(Observer observer) {
  const std::lock_guard lock(publishing_);
  observer_ = std::move(observer);
}

absl::Status Reloader::LoadPolicy() {
  std::error_code ignored;
  // A pipe can be read only once.
  if (std::filesystem::is_other(config_.file, ignored)) return absl::OkStatus();
  SIGMILL_ASSIGN_OR_RETURN(Config config, ReadConfig(config_.file));
  if (config.fixed_settings != config_.fixed_settings) {
    config_.engine.log(Severity::kWarning,
                       config_.file + ": changes outside [key] and [caller] wait for a restart");
  }
  Publish([&](State& state) {
    // To remove the last caller, or the monitoring's tokens, revokes it. It must not let everyone
    // in.
    config.policy.open = config.policy.open && state.policy->open;
    if (state.policy->monitors && !config.policy.monitors) config.policy.monitors.emplace();
    state.policy = std::make_shared<Policy>(std::move(config.policy));
  });
  return absl::OkStatus();
}

absl::Status Reloader::LoadTls() {
  SIGMILL_ASSIGN_OR_RETURN(TlsMaterial tls, TlsMaterial::Load(config_.tls));
  if (tls.authorities != nullptr) {
    Publish([&](State& state) {
      state.authorities = std::make_shared<Authorities>(tls.authorities, state.authorities.get());
    });
  }
  tls_.Publish(std::move(tls));
  return absl::OkStatus();
}

// The same passphrase keeps the keys that it has derived.
absl::Status Reloader::RenewPassphrase() {
  SIGMILL_ASSIGN_OR_RETURN(keys::Passphrase fresh, config_.passphrase.Read());
  const std::shared_ptr<const keys::Passphrase> old = passphrase_.get();
  if (old == nullptr || old->text() != fresh.text()) passphrase_.Publish(std::move(fresh));
  return absl::OkStatus();
}

absl::StatusOr<keys::KeyDirectory> Reloader::ReadKeys(const std::string& only,
                                                      const std::stop_token& stop) {
  const std::shared_ptr<const keys::KeyDirectory> previous = state_.get()->keys;
  return keys::KeyDirectory::Load(config_.keys, {.passphrase = *passphrase_.get(),
                                                 .only = only,
                                                 .previous = previous.get(),
                                                 .encrypted_only = config_.require_encrypted_keys,
                                                 .stop = stop});
}

// A key that arrives with its rules must never sign without them.
absl::Status Reloader::AwaitRulesOf(const std::string& new_key, const std::stop_token& stop) {
  if (!policy_files_ || policy_files_->CatchUp(stop)) return absl::OkStatus();
  return absl::FailedPreconditionError("the new key " + Quoted(new_key) +
                                       " waits for the policy, which may have rules for it");
}

absl::Status Reloader::LoadKeys(const std::stop_token& stop) {
  const std::shared_ptr<const keys::KeyDirectory> previous = state_.get()->keys;
  if (previous != nullptr) ApplyRevocations();  // so that they hold when any attempt has ended
  if (std::error_code ignored;
      previous == nullptr || std::filesystem::is_regular_file(config_.passphrase.file, ignored)) {
    SIGMILL_RETURN_IF_ERROR(RenewPassphrase());
  }
  absl::StatusOr<keys::KeyDirectory> read = ReadKeys("", stop);
  // A command may cost a call to another service, so it runs again only after a rekey.
  if (absl::IsPermissionDenied(read.status()) && previous && !config_.passphrase.command.empty()) {
    SIGMILL_RETURN_IF_ERROR(RenewPassphrase());
    read = ReadKeys("", stop);
  }
  SIGMILL_ASSIGN_OR_RETURN(keys::KeyDirectory keys, std::move(read));

  std::vector<std::string> arrivals;
  for (const auto& [name, key] : keys.keys()) {
    if (previous != nullptr && !previous->keys().contains(name)) arrivals.push_back(name);
  }
  absl::Status status = arrivals.empty() ? absl::OkStatus() : AwaitRulesOf(arrivals[0], stop);
  if (!status.ok()) {
    for (const std::string& name : arrivals) keys.keys().erase(name);
  }
  config_.engine.log(keys.keys().empty() ? Severity::kWarning : Severity::kInfo,
                     absl::StrCat("keys in ", config_.keys, ": ", keys.keys().size()));
  const std::lock_guard lock(marking_);
  // These came during the reading, or may have.
  for (const std::string& name : adopted_) keys.Adopt(name, *state_.get()->keys);
  const bool adopted = !std::exchange(adopted_, {}).empty();
  if (keys.ApplyRevocations(config_.keys) || adopted) key_files_.Reload();
  status.Update(PublishKeys(std::move(keys)));
  return status;
}

absl::Status Reloader::PublishKeys(keys::KeyDirectory keys) {
  const bool running = state_.get()->keys != nullptr;
  absl::Status status = memory_ ? memory_->Reconcile(keys, running) : absl::OkStatus();
  if (!status.ok() && !running) return status;
  Publish(
      [&](State& state) { state.keys = std::make_shared<keys::KeyDirectory>(std::move(keys)); });
  if (memory_file_) memory_file_->Reload();
  return status;
}

absl::Status Reloader::ChangeKey(const keys::Change& change, keys::Changed& changed) {
  absl::StatusOr<keys::Changed> applied =
      keys::Apply(change, config_.keys,
                  {.passphrase = *passphrase_.get(),
                   .encrypted_only = config_.require_encrypted_keys,
                   .timeout = std::chrono::seconds(2)});
  absl::Status status = applied.status();
  if (applied.ok()) {
    changed = *std::move(applied);
    if (!changed.warning.empty()) config_.engine.log(Severity::kWarning, changed.warning);
    // A revocation reads no key, so it is as quick when the passphrase is stale.
    change.revokes() ? ApplyRevocations() : void(status = Adopt(change.name));
    changed.key.AddPairsFrom(*state_.get()->keys);
    if (status.ok()) return status;
    status = absl::FailedPreconditionError(
        absl::StrCat("the change is stored, but not in force: ", status.message()));
  }
  // The server's own passphrase is no fault of the caller's credentials.
  const bool ours = absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status) ||
                    absl::IsFailedPrecondition(status);
  return ours ? WithCause(Cause::kKeyChange, absl::FailedPreconditionError(status.message()))
              : status;
}

absl::Status Reloader::Adopt(const std::string& name) {
  if (!state_.get()->keys->keys().contains(name)) {
    SIGMILL_RETURN_IF_ERROR(AwaitRulesOf(name, stop_.get_token()));
  }
  SIGMILL_ASSIGN_OR_RETURN(keys::KeyDirectory own, ReadKeys(name, stop_.get_token()));
  const std::lock_guard lock(marking_);
  own.ApplyRevocations(config_.keys);
  keys::KeyDirectory keys = *state_.get()->keys;
  keys.Adopt(name, own);
  adopted_.insert(name);
  const absl::Status held = PublishKeys(std::move(keys));
  key_files_.Reload();  // in case it has just published a later change
  return held;
}

void Reloader::ApplyRevocations() {
  const std::lock_guard lock(marking_);
  keys::KeyDirectory keys = *state_.get()->keys;
  if (!keys.ApplyRevocations(config_.keys)) return;
  PublishKeys(std::move(keys)).IgnoreError();  // LoadKeys tells
  key_files_.Reload();  // or a mark that is taken away at once would stay in force
}

// Each warning is said once, for as long as it holds.
void Reloader::Publish(const std::function<void(State&)>& change) {
  std::unique_lock lock(publishing_);
  State next = *state_.get();
  change(next);
  if (next.keys != nullptr) {
    next.stray_rules = StrayRules::Of(*next.policy, *next.keys);
    next.jwks = Jwks::Of(*next.policy, *next.keys);
  }
  if (observer_) observer_(*state_.get(), next);
  state_.Publish(next);
  if (next.keys == nullptr) return;
  const std::set<std::string> now = WarningsOf(config_, next);
  const std::set<std::string> said = std::exchange(warnings_, now);
  lock.unlock();
  for (const std::string& warning : now) {
    if (!said.contains(warning)) config_.engine.log(Severity::kWarning, warning);
  }
}

std::vector<Watcher::Health> Reloader::health() const {
  std::vector<Watcher::Health> all;
  if (policy_files_) all.push_back(policy_files_->health());
  all.push_back(key_files_.health());
  if (tls_files_) all.push_back(tls_files_->health());
  return all;
}

}  // namespace sigmill::server
