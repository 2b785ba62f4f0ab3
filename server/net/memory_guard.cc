#include "server/net/memory_guard.h"

#include <fcntl.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/thread_name.h"
#include "server/net/allocator.h"

namespace sigmill::server {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

MemoryGuard::MemoryGuard(Listener& listener, size_t budget, Logger log)
    : listener_(listener),
      budget_(budget),
      log_(std::move(log)),
      statistics_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)),
      own_(Resident()),
      thread_(std::bind_front(&MemoryGuard::Watch, this)) {
  if (!statistics_) log_(Severity::kWarning, "without /proc, arriving requests are not bounded");
}

// Without the pages of files, which the kernel can take back.
size_t MemoryGuard::Resident() const {
  std::array<char, 128> text{};
  std::ignore = pread(statistics_.get(), text.data(), text.size() - 1, 0);
  size_t mapped = 0;
  size_t resident = 0;
  size_t of_files = 0;
  std::sscanf(text.data(), "%zu %zu %zu", &mapped, &resident, &of_files);
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

// Calls and connections keep their shares, even if keys or a GPU's driver take more than was meant.
size_t MemoryGuard::Mark() const { return std::max(budget_, own_ + budget_ / 4 * 3); }

void MemoryGuard::Watch(const std::stop_token& stop) {
  NameThisThread("memory-guard");
  constexpr size_t kBytesPerMillisecond = size_t{2} << 20;  // that can arrive
  std::mutex mutex;
  std::condition_variable_any never;
  steady_clock::time_point surveyed;
  for (std::unique_lock lock(mutex); !stop.stop_requested();) {
    if (steady_clock::now() > surveyed + 1s) {
      listener_.Survey();
      surveyed = steady_clock::now();
    }
    const size_t resident = Resident();
    own_ = std::min(own_, resident);
    if (resident > Mark()) {
      Relieve();
      continue;
    }
    const std::chrono::milliseconds room((Mark() - resident) / kBytesPerMillisecond);
    never.wait_for(lock, stop, std::clamp(room, 2ms, 500ms), [] { return false; });
  }
}

void MemoryGuard::Relieve() {
  const size_t aim = Mark() - budget_ / 16;
  const steady_clock::time_point start = steady_clock::now();
  for (ReturnFreeMemory(); steady_clock::now() < start + 5s; ReturnFreeMemory()) {
    const size_t resident = Resident();
    if (resident <= aim) return;
    // A busy serving thread may take a second to free what was dropped, and reads on meanwhile. A
    // few bytes can start a call that takes kilobytes.
    const uint64_t tolerated = resident > Mark() + budget_ / 16   ? 0
                               : resident > Mark() + budget_ / 32 ? 16 << 10
                                                                  : UINT64_MAX;
    listener_.DropGreediest(resident - aim, tolerated);
    if (std::exchange(warned_, start) < start - 10s) {
      log_(Severity::kWarning, "memory is short, so connections with a backlog are dropped");
    }
    std::this_thread::sleep_for(10ms);
  }
  if (Resident() <= Mark()) return;
  listener_.HangUp([&] {
    std::this_thread::sleep_for(200ms);
    ReturnFreeMemory();
    own_ = Resident();
  });
  log_(Severity::kWarning,
       absl::StrCat("every connection was dropped for lack of memory; without any, the server has ",
                    own_ >> 20, " MiB, so limits.memory_mib may be too low"));
}

}  // namespace sigmill::server
