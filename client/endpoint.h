// A server as one set of credentials reaches it, and the renewal of those.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include "client/channel_pool.h"
#include "sigmill/v1/signer.grpc.pb.h"

namespace sigmill::client {

struct Endpoint {
  Endpoint(Options given, const std::shared_ptr<grpc::Channel>& first)
      : options(std::move(given)), channel(first), stub(first) {}

  const Options options;
  const std::shared_ptr<grpc::Channel> channel;
  v1::Signer::Stub stub;
  ChannelPool pool{options, channel};
};

// Follows the files of the credentials. One that is faulty, as while it is being replaced, leaves
// all as it was.
class CurrentEndpoint {
 public:
  using Clock = std::chrono::steady_clock;

  explicit CurrentEndpoint(std::shared_ptr<Endpoint> first) : current_(std::move(first)) {}

  // It reads the files at most once a second.
  std::shared_ptr<Endpoint> Get();

  // It reads them now.
  bool HasChangedSince(Clock::time_point time);

 private:
  void Reread();

  std::mutex mutex_;
  std::shared_ptr<Endpoint> current_;
  Clock::time_point read_at_ = Clock::now();
  Clock::time_point changed_at_;
};

}  // namespace sigmill::client
