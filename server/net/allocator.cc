#include "server/net/allocator.h"

#include <jemalloc/jemalloc.h>

#include <string>

// Without `retain`, it gives pages back with munmap(), which takes locked ones too.
const char* malloc_conf = "retain:false";

namespace sigmill::server {

void ReturnFreeMemory() {
  const std::string all = "arena." + std::to_string(MALLCTL_ARENAS_ALL) + ".purge";
  mallctl(all.c_str(), nullptr, nullptr, nullptr, 0);
}

}  // namespace sigmill::server
