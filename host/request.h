// The work that callers give the engine, and what they hear back.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "mldsa/key.h"
#include "mldsa/message.h"

namespace sigmill {

// The caller keeps everything that a request's spans point to alive until it is done.

struct SignRequest {
  std::shared_ptr<const KeyPair> key;
  std::span<const Message> items;
  bool deterministic = false;
};

struct VerifyRequest {
  struct Item {
    Message message;
    Bytes signature;
    bool valid = false;
  };
  std::shared_ptr<const PublicKey> key;
  std::span<Item> items;
};

using Request = std::variant<SignRequest, VerifyRequest>;

using Clock = std::chrono::steady_clock;

// Whose a request is, and for how long it is wanted. Items that no worker has taken by then are not
// done, and the outcome is DEADLINE_EXCEEDED or CANCELLED.
struct Scheduling {
  uint64_t caller = 0;  // callers share the queue and the workers evenly
  Clock::time_point deadline = Clock::time_point::max();
  std::function<bool()> cancelled = {};  // called under the queue's lock
  size_t bytes = 0;     // what it holds in memory, if that is more than its messages and signatures
  bool bulk = false;    // even if it is small, since it is one of many
  bool merged = false;  // from single calls, so it is queued as they are unless it is large

  // An idle engine may then do one short item on the caller's thread, and call `done` there. Waking
  // a worker would cost half as much as the signature.
  bool may_run_inline = false;
};

// Signatures, end to end. It may be pinned memory, of which there is only so much.
using SignatureBuffer = std::shared_ptr<uint8_t[]>;

struct Outcome {
  struct Share {
    std::string_view backend;
    size_t items;
  };

  // Unless it is OK, there are no signatures, and none of the request's items is valid.
  absl::Status status;
  SignatureBuffer signatures = nullptr;       // in the order of the items
  absl::InlinedVector<Share, 2> shares = {};  // which back ends did the work
  Clock::duration queue_time = {};            // until a worker took its first item
  Clock::duration compute_time = {};          // from then until the last was done
};

// Called once, on the thread that did the last of the work. It must not wait for the engine.
using Done = std::function<void(const Outcome&)>;

// One of several requests that are submitted together.
struct Submission {
  Request request;
  Done done;
  Scheduling scheduling = {};
  absl::Status submit_status = {};  // the engine sets it, and takes the rest
};

}  // namespace sigmill
