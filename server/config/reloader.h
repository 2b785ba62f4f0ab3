// Keeps the policy, the keys and the certificates in step with their files.
//
// Each has a thread of its own, so none waits for another's disk, and one that fails keeps its last
// good state. Opening encrypted keys can take minutes, so a fourth thread applies revocations. A
// fifth writes down the keys' states, on the audit log's disk.
#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "keys/directory/change.h"
#include "server/audit/key_memory.h"
#include "server/config/config.h"
#include "server/config/watcher.h"
#include "server/core/state.h"

namespace sigmill::server {

class Reloader : public std::enable_shared_from_this<Reloader> {
 public:
  static absl::StatusOr<std::shared_ptr<Reloader>> Load(const Config& config);

  void Start();

  // Once the audit log is known to be this server's.
  void StartRemembering();

  // A thread that is stuck is left behind, and keeps the reloader alive.
  void Stop();

  void ReloadAll();

  // It is told of each state before that is published, and must not wait. Stop ends this.
  using Observer = std::function<void(const State& before, const State& after)>;
  void Observe(Observer observer);

  // As Core::ChangeKey. It reads only that key again, so no other can hold it up.
  absl::Status ChangeKey(const keys::Change& change, keys::Changed& changed);

  [[nodiscard]] const Latest<State>& state() const { return state_; }
  [[nodiscard]] const Latest<TlsMaterial>& tls() const { return tls_; }  // null without TLS
  [[nodiscard]] std::vector<Watcher::Health> health() const;

 private:
  explicit Reloader(Config config);

  std::vector<Watcher*> watchers();
  absl::Status LoadPolicy();
  absl::Status LoadTls();
  absl::Status LoadKeys(const std::stop_token& stop);
  absl::StatusOr<keys::KeyDirectory> ReadKeys(const std::string& only, const std::stop_token& stop);
  absl::Status RenewPassphrase();
  absl::Status AwaitRulesOf(const std::string& new_key, const std::stop_token& stop);
  absl::Status Adopt(const std::string& name);
  void ApplyRevocations();
  absl::Status WriteMemory();
  void Launch(Watcher& watcher);

  // Under marking_. The error says what has gone back, and is therefore held.
  absl::Status PublishKeys(keys::KeyDirectory keys);

  void Publish(const std::function<void(State&)>& change);

  const Config config_;
  std::optional<Watcher> policy_files_;
  std::optional<Watcher> tls_files_;
  Watcher key_files_;
  Watcher marks_;
  Latest<keys::Passphrase> passphrase_;
  std::mutex marking_;             // from reading the marks until their keys are published
  std::set<std::string> adopted_;  // since LoadKeys last published
  std::optional<KeyMemory> memory_;
  std::optional<Watcher> memory_file_;
  std::string remembered_;  // in that file

  std::mutex publishing_;  // never held while a disk is asked
  std::set<std::string> warnings_;
  Observer observer_;
  Latest<State> state_;
  Latest<TlsMaterial> tls_;

  std::stop_source stop_;
  std::vector<std::pair<std::thread, std::future<void>>> threads_;
};

}  // namespace sigmill::server
