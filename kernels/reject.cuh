// Accepts or rejects an attempt (Algorithm 7, lines 17 to 28), for a warp. The checks come in the
// order of their likelihood to fail: r0, z, and then c * t0 and the hints.
#pragma once

#include "kernels/checks.cuh"
#include "kernels/dpstpm/dpstpm.cuh"
#include "kernels/hints.cuh"

namespace sigmill::kernels {

struct RejectMemory {
  Toeplitz c;
  HintFlags flags;
};

template <class P>
SIGMILL_DEVICE bool R0InBounds(const Columns& minus_s2, const Toeplitz& c, const Slot<P>& slot) {
  SIGMILL_NO_UNROLL
  for (uint32_t step = 0; step < kSteps; ++step) {
    const Quads w0 = LoadW0(slot, step);  // added last, so that the products need not wait for it
    Quads product;
    c.AddProducts<1>(step, &minus_s2, &product);
    R0Check<P> r0;
    SIGMILL_UNROLL
    for (int i = 0; i < 16; ++i) r0.Add(w0.values[i / 4][i % 4] + product.values[i / 4][i % 4]);
    if (__any_sync(kFullWarp, r0.exceeded())) return false;
  }
  return true;
}

// Field m of the quad that starts `skip` bits into three words.
template <int Bits>
SIGMILL_DEVICE uint32_t QuadField(const uint32_t* words, uint32_t skip, int m) {
  const auto word = [&](int i) SIGMILL_LAMBDA {
    return __funnelshift_r(words[i], i < 2 ? words[i + 1] : 0, skip);
  };
  return __funnelshift_r(word(m * Bits / 32), word(m * Bits / 32 + 1), m * Bits) &
         ((1U << Bits) - 1);
}

// It stores z, up to the step that fails.
template <class P>
SIGMILL_DEVICE bool ZInBounds(const Columns& minus_s1, const Toeplitz& c, const uint32_t* mask,
                              Slot<P>& slot) {
  SIGMILL_NO_UNROLL
  for (uint32_t step = 0; step < kSteps; ++step) {
    uint32_t packed[4][3] = {};
    Quads::ForEach<P::kL>(step, [&](uint32_t quad, uint32_t row, uint32_t j) SIGMILL_LAMBDA {
      const uint32_t* const words = mask + row * (P::kZBytes / 4) + j * P::kZBits / 32;
      SIGMILL_UNROLL
      for (int i = 0; i < 3; ++i) packed[quad][i] = words[i];
    });
    Quads product;
    c.AddProducts<1>(step, &minus_s1, &product);
    ZCheck<P> z;
    Quads::ForEach<P::kL>(step, [&](uint32_t quad, uint32_t row, uint32_t j) SIGMILL_LAMBDA {
      uint32_t four[4];
      SIGMILL_UNROLL
      for (int m = 0; m < 4; ++m) {
        four[m] = QuadField<P::kZBits>(packed[quad], Quads::Start(0, 0) * P::kZBits, m) +
                  product.values[m][quad];
        z.Add(static_cast<int32_t>(four[m]) - P::kGamma1);
      }
      Store4(&slot.z[row][j], four);
    });
    if (__any_sync(kFullWarp, z.exceeded())) return false;
  }
  return true;
}

template <class P>
SIGMILL_DEVICE bool Reject(const DeviceKey<P>& key, const uint32_t* mask, Slot<P>& slot,
                           RejectMemory& memory) {
  const Columns minus_s2(key.minus_s2);
  memory.c.Fill(slot.transcript.c);
  return !(R0InBounds(minus_s2, memory.c, slot) &&
           ZInBounds(Columns(key.minus_s1), memory.c, mask, slot) &&
           MakeHints(key, memory.c, slot, memory.flags));
}

}  // namespace sigmill::kernels
