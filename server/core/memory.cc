#include "server/core/memory.h"

#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "mldsa/compiler.h"

namespace sigmill::server {

absl::Status Memory::Resize(Lease& lease, size_t bytes, bool forced) {
  if (bytes == lease.bytes_) return absl::OkStatus();
  const bool small = bytes <= kSmallBytes;
  // While there is plenty, a small call takes no lock, and so is booked to nobody.
  if (lease.booked_ == 0 && small && (bytes < lease.bytes_ || held_ < total_ / 4)) {
    held_ += bytes - std::exchange(lease.bytes_, bytes);
    return absl::OkStatus();
  }
  return accounts_.With(lease.account_, [&](auto& accounts) {
    const auto account = accounts.find(lease.account_);
    // What its other calls hold.
    const size_t own = account != accounts.end() ? account->second - lease.booked_ : 0;
    const size_t limit = small ? total_ : total_ / 8 * 7;
    const size_t more = bytes - lease.bytes_;
    size_t held = held_;
    do {
      if (!forced && bytes > lease.bytes_ && own + bytes > kSureBytes &&
          held + more + own > limit) {
        ++refusals_;
        if (bytes > limit) {
          return ErrorWithCause(Cause::kTooLarge,
                                absl::StrCat("the call needs ", CeilDiv<size_t>(bytes, 1 << 20),
                                             " MiB, and this server has ", limit >> 20,
                                             " for calls; split it, or raise limits.memory_mib"));
        }
        return Shed(Cause::kMemory, "the server has no memory to spare",
                    std::chrono::milliseconds(100));
      }
    } while (!held_.compare_exchange_weak(held, held + more));
    lease.bytes_ = bytes;
    if ((accounts[lease.account_] += bytes - std::exchange(lease.booked_, bytes)) == 0) {
      accounts.erase(lease.account_);
    }
    return absl::OkStatus();
  });
}

}  // namespace sigmill::server
