// The rest of a prepared key: NTT(t) and the secrets in DPSTPM's form. A warp for each row of t.
#pragma once

#include "kernels/ntt/products.cuh"

namespace sigmill::kernels {

// Row `row` of s2 followed by s1, as the private key stores it.
template <class P>
SIGMILL_DEVICE const uint32_t* SecretRow(const KeyJob& job, int row) {
  return job.encoded + (row < P::kK ? P::kS2Offset + row * P::kEtaBytes
                                    : P::kS1Offset + (row - P::kK) * P::kEtaBytes) /
                           4;
}

template <class P>
SIGMILL_DEVICE void PackRow(const KeyJob& job, uint32_t row, Exchange& exchange) {
  auto& key = *static_cast<DeviceKey<P>*>(job.key);
  const uint32_t* t0 = job.encoded + (P::kT0Offset + row * PackedBytes(kD)) / 4;
  const uint32_t* t1 = job.encoded + (P::kT1Offset + row * PackedBytes(kT1Bits)) / 4;
  Coefficients t;
  SIGMILL_UNROLL
  for (int i = 0; i < kPerLane; ++i) {
    t[i] = job.is_private ? (1 << (kD - 1)) - LaneField<kD>(t0, i)
                          : -(LaneField<kT1Bits>(t1, i) << kD);
  }
  Prepare(ForwardNtt(exchange), t, key.t_hat[row]);
  if (!job.is_private) return;

  if (row == 0 && Lane() < kSeedWords) {
    key.key[Lane()] = reinterpret_cast<const uint64_t*>(job.encoded)[P::kKeyOffset / 8 + Lane()];
  }
  static_assert(kSecretGroups<P> <= P::kK);
  if (row >= kSecretGroups<P>) return;
  SIGMILL_NO_UNROLL
  for (int i = 0; i < kPerLane; ++i) {
    uint32_t word = 0;
    for (int field = 0; field < kRowsPerGroup<P>; ++field) {
      const int secret = static_cast<int>(row) * kRowsPerGroup<P> + field;
      if (secret >= P::kK + P::kL) break;
      const auto stored =
          static_cast<uint32_t>(LaneField<P::kEtaBits>(SecretRow<P>(job, secret), i));
      word |= stored << (field * kSecretBits<P>);
    }
    key.secrets[row][Lane() + kWarp * i] = word;
  }
}

template <class P>
__global__ void __launch_bounds__(kWarp) Pack(KeyJob job) {
  PackRow<P>(job, WarpIndex(), WarpShared<Exchange>());
}

template <class P>
Kernel<KeyJob> PackKernel() {
  return {"Pack", Pack<P>, P::kK * kWarp, kWarp, sizeof(Exchange)};
}

}  // namespace sigmill::kernels
