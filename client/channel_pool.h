// The channels of packed calls. A server gives one thread to a connection, so a client whose calls
// come near what that carries opens more.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "client/channel.h"

namespace sigmill::client {

class ChannelPool {
 public:
  using Clock = std::chrono::steady_clock;
  using Channel = std::shared_ptr<grpc::Channel>;

  ChannelPool(const Options& options, Channel first)
      : options_(options), channels_{std::move(first)} {}

  // They take turns.
  Channel Next() {
    const std::lock_guard lock(mutex_);
    return channels_[turn_++ % channels_.size()];
  }

  void NoteSigned(size_t signatures, Clock::time_point now) {
    constexpr size_t kMost = 8;
    constexpr size_t kEachInAWindow = 4000;  // 200,000 a second
    const std::lock_guard lock(mutex_);
    if (now > window_end_) {
      window_end_ = now + std::chrono::milliseconds(20);
      signed_ = 0;
    }
    signed_ += signatures;
    if (signed_ <= kEachInAWindow * channels_.size() || channels_.size() == kMost) return;
    if (auto channel = NewChannel(options_); channel.ok()) channels_.push_back(*std::move(channel));
  }

  // Only the first channel is waited for until it connects again, so the others go.
  void NoteFailure() {
    const std::lock_guard lock(mutex_);
    channels_.resize(1);
  }

 private:
  const Options& options_;
  std::mutex mutex_;
  std::vector<Channel> channels_;
  size_t turn_ = 0;
  Clock::time_point window_end_;
  size_t signed_ = 0;
};

}  // namespace sigmill::client
