// Groups the accesses of a warp's lanes to shared memory into the requests that a GPU would make,
// and counts their cost. Lanes share a request when they make their n-th access from the same
// instruction.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "tests/simt/simt.h"

namespace simt {

class WarpRequests {
 public:
  void Add(const void* instruction, int lane, uintptr_t address, unsigned size);

  // Call when the lanes meet or end: they are then in step again.
  void Flush(Counters& counters);

 private:
  using Request = std::array<uintptr_t, 32>;  // 0 for an idle lane
  struct Site {
    unsigned size = 0;
    std::array<uint32_t, 32> made{};
    std::vector<Request> requests;
  };

  std::unordered_map<const void*, Site> sites_;
};

}  // namespace simt
