// The server's allocator is jemalloc. glibc's gives free pages back with madvise(), which the
// kernel refuses for locked memory, so the secrets would have to be unlocked first.
#pragma once

namespace sigmill::server {

// Gives the kernel back what has been freed, on any thread.
void ReturnFreeMemory();

}  // namespace sigmill::server
