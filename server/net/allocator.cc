#include "server/net/allocator.h"

#include <jemalloc/jemalloc.h>

#include <string>

// Without `retain`, it gives pages back with munmap(), which takes locked ones too. The rest keep
// one batch's pages for the next: it would give them back as soon as they lie in a large run, or
// their thread ends, and would not cut small pieces from a large run.
const char* malloc_conf =
    "retain:false,oversize_threshold:0,background_thread:true,lg_extent_max_active_fit:16";

namespace sigmill::server {

void ReturnFreeMemory() {
  const std::string all = "arena." + std::to_string(MALLCTL_ARENAS_ALL) + ".purge";
  mallctl(all.c_str(), nullptr, nullptr, nullptr, 0);
}

}  // namespace sigmill::server
