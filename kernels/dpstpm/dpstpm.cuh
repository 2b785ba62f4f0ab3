// Depth-prior sparse ternary polynomial multiplication (Shen, Yang, Li and Zhao, cuML-DSA), on the
// integer tensor cores.
//
// c * s is the Toeplitz matrix of c times s, and a ByteMatrix has eight such s as its columns. One
// of four steps makes 64 whole coefficients of all eight products, so those can be checked, and the
// attempt dropped, before the next are computed. No address or branch depends on s, or even on c.
#pragma once

#include <cstdint>

#include "kernels/instructions.cuh"

namespace sigmill::kernels {

inline constexpr uint32_t kSteps = 4;

// A lane's 16 coefficients of a step, as four quads of neighbours. values[m][quad] is coefficient
// Start(quad, step) + m of the product with column Column(quad).
struct Quads {
  SIGMILL_DEVICE static uint32_t Column(uint32_t quad) { return Lane() % 4 * 2 + quad % 2; }
  SIGMILL_DEVICE static uint32_t Start(uint32_t quad, uint32_t step) {
    return quad / 2 * 128 + 32 * step + Lane() / 4 * 4;
  }

  // Calls body(quad, column, start) for those that are in the first `Columns` columns.
  template <int Columns, class Body>
  SIGMILL_DEVICE static void ForEach(uint32_t step, Body body) {
    SIGMILL_UNROLL
    for (uint32_t quad = 0; quad < 4; ++quad) {
      if (Column(quad) < Columns) body(quad, Column(quad), Start(quad, step));
    }
  }

  int32_t values[4][4] = {};
};

// A lane's share of a ByteMatrix, which is of column Lane() / 4.
struct Columns {
  // The coefficient in a byte of a word. The order lets a step's products share most of their
  // loads.
  SIGMILL_DEVICE static uint32_t CoefficientAt(uint32_t word, uint32_t byte) {
    return 64 * byte + word / 8 * 32 + word % 2 * 16 + Lane() % 4 * 4 + word / 2 % 4;
  }

  SIGMILL_DEVICE explicit Columns(const ByteMatrix& matrix) {
    SIGMILL_UNROLL
    for (int i = 0; i < 4; ++i) Load4ReadOnly(matrix.words[i][Lane()], &words[4 * i]);
  }
  uint32_t words[16];
};

// In shared memory. With W[x] the bytes c[x], c[x - 64], c[x - 128] and c[x - 192], where
// c[x - 256] = -c[x], entry x + 64 holds W[x] and W[x + 128], for x from -64 to 127.
class Toeplitz {
 public:
  SIGMILL_DEVICE void Fill(const Challenge& c) {
    const uint32_t lane = LaneHere();
    const uint32_t own = c.lanes[lane];
    __syncwarp();  // whoever last read it has finished
    SIGMILL_UNROLL
    for (uint32_t half = 0; half < 2; ++half) {
      // Byte b of these is c[lane + 32 * half + 64 * b], and its negative.
      const uint32_t plus = __byte_perm(0xFF000100, 0, own >> 2 * half & 0x3333);
      const uint32_t minus = __byte_perm(0x0100FF00, 0, own >> 2 * half & 0x3333);
      const auto pair = [&](uint32_t low, uint32_t high) SIGMILL_LAMBDA {
        return __byte_perm(plus, minus, low) | uint64_t{__byte_perm(plus, minus, high)} << 32;
      };
      uint64_t* const entries = &entries_[Place(lane)];
      entries[Place(kWarp * half)] = pair(0x4567, 0x6701);
      entries[Place(kWarp * half + 64)] = pair(0x5670, 0x7012);
      entries[Place(kWarp * half + 128)] = pair(0x6701, 0x0123);
    }
    __syncwarp();
  }

  // Adds a step of c times each of `Count` matrices to its sums.
  template <int Count>
  SIGMILL_DEVICE void AddProducts(uint32_t step, const Columns* matrices, Quads* sums) const {
    const uint64_t* const own = &entries_[Place(4 * (8 * step + Lane() / 4 + 3 - Lane() % 4))];
    // A quad's m-th coefficient meets a word's from `near` places before it, and 32 * `far` more.
    Unrolled<2 * 7>([&](auto n) SIGMILL_LAMBDA {
      constexpr int kFar = decltype(n)::kValue / 7;
      constexpr int kNear = decltype(n)::kValue % 7 - 3;
      constexpr int kEntry = 64 - 12 + kNear - 32 * kFar;
      const uint64_t first = own[Place(kEntry)];
      const uint64_t second = own[Place(kEntry - 16)];
      const uint32_t rows[4] = {static_cast<uint32_t>(first), static_cast<uint32_t>(first >> 32),
                                static_cast<uint32_t>(second), static_cast<uint32_t>(second >> 32)};
      SIGMILL_UNROLL
      for (int m = 0; m < 4; ++m) {
        if (m < kNear || m > kNear + 3) continue;
        SIGMILL_UNROLL
        for (int i = 0; i < Count; ++i) {
          MatrixMulAdd(sums[i].values[m], rows, &matrices[i].words[2 * (4 * kFar + m - kNear)]);
        }
      }
    });
  }

 private:
  // Entries that are four apart are neighbours. The padding keeps Fill free of bank conflicts.
  static constexpr uint32_t kRun = 48 + 4;
  SIGMILL_DEVICE static constexpr uint32_t Place(uint32_t entry) {
    return entry % 4 * kRun + entry / 4;
  }

  uint64_t entries_[4 * kRun];
};

}  // namespace sigmill::kernels
