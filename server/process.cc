#include "server/process.h"

#include <openssl/crypto.h>
#include <sys/resource.h>

#include "absl/synchronization/mutex.h"
#include "host/cuda/gpu.h"

namespace sigmill::server {

void TuneProcess() {
  // Debian's Abseil searches for deadlocks at each of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Newer gRPC's threads may still be ending a TLS connection when the process exits.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  cuda::AskForQueues();
  // The soft limit is low only for programs that still use select().
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace sigmill::server
