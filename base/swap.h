// Keeps the process's memory out of swap. Secrets lie in the heap, on stacks and in libraries'
// buffers, so it is all of it or nothing.
#pragma once

namespace sigmill {

// Only where any amount may be locked, since under a limit allocations would start to fail. Pages
// are locked as they are first used, so it takes no more memory.
void KeepOutOfSwap();
bool IsKeptOutOfSwap();

}  // namespace sigmill
