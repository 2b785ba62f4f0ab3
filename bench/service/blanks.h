// What the free back end does in the place of signing: it writes each byte, as any back end must.
// Like a GPU, it writes signatures that lie end to end as one run.
#pragma once

#include <cstring>
#include <span>

#include "mldsa/backend.h"

namespace sigmill::bench {

inline Result<> WriteBlanks(Algorithm algorithm, std::span<const SignItem> items) {
  const size_t size = SignatureBytes(algorithm);
  for (size_t count = 1; !items.empty(); items = items.subspan(count), count = 1) {
    while (count < items.size() && items[count].signature == items[0].signature + count * size)
      ++count;
    std::memset(items[0].signature, 0, count * size);
  }
  return {};
}

}  // namespace sigmill::bench
