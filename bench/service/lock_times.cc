// Preloaded into a server, this adds up the processor time for which each mutex is held. gRPC's
// locks are of another kind, and are not seen. The sums go to the file that LOCK_TIMES names.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

// As programs.py reads it. Each is written only under its mutex.
struct Entry {
  int64_t address;
  int64_t last_thread;
  int64_t handovers;  // from one thread to another
  int64_t taken_at;
  int64_t nanoseconds;
  int64_t holds;
};
constexpr size_t kEntries = 1 << 16;

Entry* entries = nullptr;

int64_t Now() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

[[gnu::constructor]] void Start() {
  const int file = open(std::getenv("LOCK_TIMES"), O_RDWR);  // NOLINT(concurrency-mt-unsafe)
  if (ftruncate(file, kEntries * sizeof(Entry)) != 0) std::abort();
  entries = static_cast<Entry*>(
      mmap(nullptr, kEntries * sizeof(Entry), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

Entry& EntryOf(pthread_mutex_t* mutex) {
  const auto address = reinterpret_cast<int64_t>(mutex);
  for (size_t i = address / 8, end = i + kEntries; i < end; ++i) {
    const int64_t found = __sync_val_compare_and_swap(&entries[i % kEntries].address, 0, address);
    if (found == 0 || found == address) return entries[i % kEntries];
  }
  std::abort();
}

int Taken(pthread_mutex_t* mutex, int result) {
  if (entries == nullptr) return result;
  Entry& entry = EntryOf(mutex);
  const auto self = static_cast<int64_t>(pthread_self());
  entry.handovers += entry.last_thread != self ? 1 : 0;
  entry.last_thread = self;
  // Reading the clock takes longer than most holds, so that time is measured too, and taken off.
  const int64_t before = Now();
  entry.taken_at = 2 * Now() - before;
  return result;
}

void Leaving(pthread_mutex_t* mutex) {
  if (entries == nullptr) return;
  const int64_t now = Now();
  Entry& entry = EntryOf(mutex);
  if (entry.taken_at == 0) return;
  entry.nanoseconds += now - entry.taken_at;
  entry.taken_at = 0;
  ++entry.holds;
}

}  // namespace

#define ORIGINAL(name) \
  static auto* const original = reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  ORIGINAL(pthread_mutex_lock);
  return Taken(mutex, original(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  ORIGINAL(pthread_mutex_unlock);
  Leaving(mutex);
  return original(mutex);
}

int pthread_cond_wait(pthread_cond_t* cond, pthread_mutex_t* mutex) {
  ORIGINAL(pthread_cond_wait);
  Leaving(mutex);
  return Taken(mutex, original(cond, mutex));
}

int pthread_cond_clockwait(pthread_cond_t* cond, pthread_mutex_t* mutex, clockid_t clock_id,
                           const timespec* abstime) {
  ORIGINAL(pthread_cond_clockwait);
  Leaving(mutex);
  return Taken(mutex, original(cond, mutex, clock_id, abstime));
}
