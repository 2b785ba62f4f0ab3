// The rest of a prepared key: t1 in the NTT domain, or the secrets and t0 in DPSTPM's form.
#pragma once

#include "kernels/dpstpm/dpstpm.cuh"
#include "kernels/ntt/products.cuh"

namespace sigmill::kernels {

template <class P>
SIGMILL_DEVICE void PackPublicRow(const uint32_t* pk, uint32_t row, DeviceKey<P>& key) {
  const uint32_t* t1 = pk + (P::kT1Offset + row * PackedBytes(kT1Bits)) / 4;
  Coefficients t;
  ForEachCoefficient([&](int i) SIGMILL_LAMBDA { t[i] = -(LaneField<kT1Bits>(t1, i) << kD); });
  Prepare(ForwardNtt(WarpShared<Exchange>()), t, key.t_hat[row]);
}

// One of the lane's words in each ByteMatrix.
template <class P>
SIGMILL_DEVICE void PackPrivateWord(const uint32_t* sk, uint32_t word, DeviceKey<P>& key) {
  const uint32_t row = Lane() / 4;
  const auto byte_of = [&](ByteMatrix& matrix, uint32_t byte) SIGMILL_LAMBDA {
    return reinterpret_cast<uint8_t*>(&matrix.words[word / 4][Lane()][word % 4]) + byte;
  };
  SIGMILL_NO_UNROLL
  for (uint32_t byte = 0; byte < 4; ++byte) {
    const uint32_t j = Columns::CoefficientAt(word, byte);
    const auto negated = [&](int offset, uint32_t rows) SIGMILL_LAMBDA {
      return row < rows ? FieldAt<P::kEtaBits>(sk + offset / 4, row * kN + j) - P::kEta : 0;
    };
    int32_t t = negated(P::kS2Offset, P::kK);
    *byte_of(key.minus_s2, byte) = static_cast<uint8_t>(t);
    *byte_of(key.minus_s1, byte) = static_cast<uint8_t>(negated(P::kS1Offset, P::kL));
    if (row < 8 / P::kK * P::kK) {
      t += (1 << (kD - 1)) - FieldAt<kD>(sk + P::kT0Offset / 4, row % P::kK * kN + j);
    }
    *byte_of(key.t_high, byte) = static_cast<uint8_t>((t + 128) >> 8);
    *byte_of(key.t_low, byte) = static_cast<uint8_t>(t);
  }
}

// A block of one warp for each word, or for each row.
template <class P>
__global__ void __launch_bounds__(kWarp) Pack(KeyJob job) {
  auto& key = *static_cast<DeviceKey<P>*>(job.key);
  if (job.is_private) {
    PackPrivateWord(job.encoded, blockIdx.x, key);
    if (ThreadIndex() >= kSeedWords) return;
    key.key[Lane()] = reinterpret_cast<const uint64_t*>(job.encoded)[P::kKeyOffset / 8 + Lane()];
  } else if (blockIdx.x < P::kK) {
    PackPublicRow(job.encoded, blockIdx.x, key);
  }
}

template <class P>
Kernel<KeyJob> PackKernel() {
  return {"Pack", Pack<P>, sizeof(ByteMatrix) / 4, kWarp, sizeof(Exchange)};
}

}  // namespace sigmill::kernels
