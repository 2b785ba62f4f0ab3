// A client of the gRPC API. It cuts batches into calls that fit the server's limits and the
// caller's quota, keeps several in flight, and tries again when the server sheds work or restarts.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "client/options.h"
#include "client/signer.h"
#include "keys/directory/change.h"

namespace sigmill::client {

struct SingleCall {
  // A fault of the item is in the Signed, as in a batch.
  using Done = std::function<void(absl::StatusOr<Signed>)>;

  // For a JSON Web Token, which then takes the place of the signature. A fault is found here, since
  // claims that are not UTF-8 would fail their whole batch.
  static absl::StatusOr<SingleCall> ForJwt(const KeyName& key, std::string_view claims,
                                           const std::string& type);

  KeyName key;
  Message message;
  bool deterministic = false;

  // It ends by then, with DEADLINE_EXCEEDED. The client's timeout holds as well.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();

  std::optional<std::string> jwt_type = {};  // set by ForJwt
};

// Calls that sign one message, by Sign or SignAsync, are merged into batches while others are under
// way. Its destructor waits for them all.
class Remote : public Signer {
 public:
  // It copies the message. `done` is called once, on the client's own thread. It may make further
  // calls, but holds up all other results and deadlines until it returns.
  virtual void SignAsync(const SingleCall& call, SingleCall::Done done) = 0;

  // Until no single call is under way.
  virtual void AwaitCalls() = 0;

  // However often it has to be tried, it is made once.
  virtual absl::StatusOr<keys::Changed> ChangeKey(const keys::Change& change) = 0;

  // One key, or with an empty name all on which the caller has a permission.
  virtual absl::StatusOr<std::vector<keys::KeySummary>> DescribeKeys(const std::string& only) = 0;
};

// It connects at the first call. A server that cannot be reached, or does not answer in time, gives
// UNAVAILABLE.
absl::StatusOr<std::unique_ptr<Remote>> Connect(Options options);

}  // namespace sigmill::client
