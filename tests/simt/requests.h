// Groups the accesses of a warp's lanes into the requests that a GPU would make, and counts their
// cost. Lanes share a request when they make their n-th access from the same instruction.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "tests/simt/simt.h"

namespace simt {

class WarpRequests {
 public:
  void Add(const void* instruction, int lane, uintptr_t address, unsigned size, bool shared);
  void Mark(int lane, int mark);

  // Call when the lanes meet or end: they are then in step again.
  void Flush(Counters& counters);

  // Call once, when the warp has ended.
  void Finish(Counters& counters) const;

 private:
  struct Request {
    std::array<uintptr_t, 32> addresses{};  // 0 for an idle lane
    unsigned size = 0;
    bool shared = false;
    int mark = 0;
  };
  struct Site {
    std::array<uint32_t, 32> made{};
    std::vector<Request> requests;
  };

  static void CountShared(const Request& request, Counters& counters);

  std::unordered_map<const void*, Site> sites_;
  std::array<int, 32> latest_mark_{};
  std::array<std::array<uint32_t, 32>, 16> trips_{};
};

}  // namespace simt
