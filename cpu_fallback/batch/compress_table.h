// The shuffles behind Compress, for instruction sets that lack it.
#pragma once

#include <array>
#include <cstdint>

namespace sigmill::batch {

// Row `keep` lists the lanes that it marks, each as its `Parts` pieces.
template <int Width, int Parts>
inline constexpr auto kCompressTable = [] {
  std::array<std::array<uint8_t, Width * Parts>, 1 << Width> table{};
  for (int keep = 0; keep < 1 << Width; ++keep) {
    int filled = 0;
    for (int piece = 0; piece < Width * Parts; ++piece) {
      if ((keep >> (piece / Parts) & 1) != 0) table[keep][filled++] = static_cast<uint8_t>(piece);
    }
  }
  return table;
}();

}  // namespace sigmill::batch
