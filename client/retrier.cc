#include "client/retrier.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "base/retry.h"
#include "base/status.h"
#include "client/tls_diagnosis.h"

namespace sigmill::client {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

// A server that has never answered is more likely a wrong address than a restart.
constexpr milliseconds kFirstContact = 3s;
constexpr milliseconds kLongestHint = 10min;
constexpr milliseconds kNoticeAfter = 5s;
constexpr int kMostResets = 5;

// Clients that were refused together should not come back together.
milliseconds WithJitter(milliseconds wait) {
  thread_local std::minstd_rand random(std::random_device{}());
  return wait + milliseconds(random() % (wait.count() / 4 + 1));
}

}  // namespace

void Retrier::NoteSuccess() {
  const std::lock_guard lock(mutex_);
  last_success_ = Clock::now();
}

Retrier::Clock::time_point Retrier::AttemptDeadline(const Tries& tries) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  return std::max(now + options_.timeout / 8,
                  (tries.shed ? now : LastProgress(tries)) + options_.timeout);
}

absl::StatusOr<milliseconds> Retrier::NextWait(const absl::Status& failure, Tries& tries,
                                               Block block) {
  const std::optional<int64_t> hint = Hint(failure, kRetryAfterMs);
  const bool shed = tries.shed = absl::IsResourceExhausted(failure) && hint >= 0;
  // gRPC has no code of its own for a stream that was reset, as a proxy does when its server dies.
  // A server marks its own faults. A proxy's may be lasting too, so these get only a few more
  // tries.
  const bool reset = (absl::IsInternal(failure) || absl::IsUnknown(failure)) &&
                     !Hint(failure, kServerFault) && tries.resets++ < kMostResets;
  // A server that stops cancels what is left.
  const bool lost = absl::IsUnavailable(failure) || absl::IsDeadlineExceeded(failure) ||
                    absl::IsCancelled(failure) || reset;
  if (!shed && !lost) return At(options_.address, failure);

  const milliseconds asked = std::clamp(milliseconds(hint.value_or(0)), 0ms, kLongestHint);
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  const auto stalled = now - LastProgress(tries);
  const bool answered = last_success_ || shed;
  const milliseconds limit =
      answered ? options_.timeout + asked : std::min(options_.timeout, kFirstContact);
  // One handshake does for all calls, on a thread of its own.
  const auto diagnosed = [](const auto& future) {
    return future.wait_for(0s) == std::future_status::ready;
  };
  if (!answered && (!diagnosis_.valid() ||
                    (diagnosed(diagnosis_) && now > diagnosis_begun_ + 2 * kFirstContact))) {
    diagnosis_ = std::async(std::launch::async, DiagnoseTls, std::cref(options_));
    diagnosis_begun_ = now;
  }
  const std::string cause =
      absl::StrCat("the server at ", options_.address,
                   shed ? " is busy: " : " is unavailable: ", failure.message());
  if (stalled >= limit) {
    const auto diagnosis = diagnosis_;
    lock.unlock();
    const bool known = !answered && (block == Block::kBriefly || diagnosed(diagnosis));
    if (const auto why = known ? diagnosis.get() : std::nullopt) {
      return absl::UnavailableError("cannot call the server at " + options_.address + ": " + *why);
    }
    return absl::UnavailableError(absl::StrCat("gave up after ", stalled / 1s, " s; ", cause));
  }
  const milliseconds wait =
      WithJitter(std::max(asked, std::min(10ms * (1 << std::min(tries.failures++, 7)), 1000ms)));
  if (stalled + wait > kNoticeAfter && now > last_notice_ + kNoticeAfter) {
    last_notice_ = now;
    options_.on_delay("still trying; " + cause);
  }
  return wait;
}

}  // namespace sigmill::client
