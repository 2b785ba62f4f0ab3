#include "base/swap.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>

namespace sigmill {
namespace {

std::atomic<bool> memory_locked = false;

}  // namespace

void KeepOutOfSwap() {
  rlimit given = {};
  if (getrlimit(RLIMIT_MEMLOCK, &given) != 0) return;
  // Under a limit of nothing, it succeeds only for a process that is exempt from limits.
  const bool unlimited = given.rlim_max == RLIM_INFINITY;
  const rlimit tried = {unlimited ? RLIM_INFINITY : 0, given.rlim_max};
  memory_locked = setrlimit(RLIMIT_MEMLOCK, &tried) == 0 &&
                  mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
  if (!unlimited) setrlimit(RLIMIT_MEMLOCK, &given);
}

bool IsKeptOutOfSwap() { return memory_locked; }

}  // namespace sigmill
