#include "client/endpoint.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"

namespace sigmill::client {

std::shared_ptr<Endpoint> CurrentEndpoint::Get() {
  const std::lock_guard lock(mutex_);
  if (Clock::now() > read_at_ + std::chrono::seconds(1)) Reread();
  return current_;
}

bool CurrentEndpoint::HasChangedSince(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  if (changed_at_ <= time) Reread();
  return changed_at_ > time;
}

// A connection shows its certificate only once, so a new one needs a new channel.
void CurrentEndpoint::Reread() {
  read_at_ = Clock::now();
  const Options& old = current_->options;
  if (!old.files.rereadable()) return;
  Options next = old;
  if (!next.ReadFiles().ok() || next.token.empty() != old.token.empty()) return;
  const auto tls = [](const Options& of) {
    return std::tie(of.ca, of.certificate, of.private_key);
  };
  const bool same_tls = tls(next) == tls(old);
  if (same_tls && next.token == old.token) return;
  if (!std::ranges::all_of(next.token, absl::ascii_isgraph)) return;
  const auto channel = same_tls ? current_->channel : NewChannel(next).value_or(nullptr);
  if (channel == nullptr) return;
  current_ = std::make_shared<Endpoint>(std::move(next), channel);
  changed_at_ = Clock::now();
}

}  // namespace sigmill::client
