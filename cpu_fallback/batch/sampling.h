// The rejection samplers of A and s (FIPS 204 §7.3), a polynomial to each sponge. They squeeze for
// as long as any lane is short. `Xof` is Sponges, or a test's own stream.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "cpu_fallback/batch/interleaved_hash.h"
#include "cpu_fallback/batch/matrix.h"
#include "cpu_fallback/batch/ntt.h"
#include "cpu_fallback/batch/packing.h"
#include "cpu_fallback/batch/sponges.h"
#include "mldsa/secret.h"

namespace sigmill::batch {

// The coefficients of a sampled polynomial.
template <class Isa>
struct Samples {
  SIGMILL_INLINE Vec<Isa> operator[](int i) const {
    return Load<Vec<Isa>>(values + i * Isa::kWidth);
  }

  alignas(64) int32_t values[kN + 2 * kShake256Rate + Isa::kWidth];  // and a last block's surplus
};

// Stores the lanes of v that `keep` marks, and returns their end.
template <class Isa>
SIGMILL_INLINE int32_t* Append(int32_t* end, Vec<Isa> v, uint32_t keep) {
  Store(end, Isa::Compress(v, keep));
  return end + std::popcount(keep);
}

// A sampler's Take(block, end) appends all that the block yields, and returns the new end.

// Algorithm 30.
template <class Isa>
struct UniformSampler {
  static constexpr int kRate = kShake128Rate;

  // Nineteen blocks in twenty have nothing to discard.
  static int32_t* Take(const uint8_t* block, int32_t* end) {
    constexpr int kCandidates = kRate / 3;
    constexpr int kVectors = CeilDiv(kCandidates, Isa::kWidth);
    const auto candidates = [&](int i) SIGMILL_LAMBDA {
      return LoadFields<Isa, 24>(block, i) & ((1 << 23) - 1);
    };
    constexpr auto kInLastVector = Tabulate<Vec<Isa>>(
        [](int i) { return (kVectors - 1) * Isa::kWidth + i < kCandidates ? -1 : 0; });
    Vec<Isa> largest{};
    SIGMILL_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      const Vec<Isa> v = candidates(i);
      Store(end + i * Isa::kWidth, v);
      largest = Max(largest, i == kVectors - 1 ? v & kInLastVector : v);
    }
    if (Isa::SignBits(kQ - 1 - largest) == 0) return end + kCandidates;
    for (int i = 0; i < kVectors; ++i) {
      end = Append<Isa>(end, candidates(i), Isa::SignBits(candidates(i) - kQ));
    }
    return end;
  }
};

// Algorithm 31. It yields eta minus each coefficient, as the private key stores it.
template <class Isa, int Eta>
struct BoundedSampler {
  static constexpr int kRate = kShake256Rate;

  static int32_t* Take(const uint8_t* block, int32_t* end) {
    for (int at = 0; at < kRate; at += Isa::kWidth) {
      const Vec<Isa> bytes = Isa::LoadBytes(block + at);
      Vec<Isa> halves[2] = {bytes & 15, bytes >> 4};
      Zip<Isa::kWidth>(halves[0], halves[1]);
      SIGMILL_UNROLL
      for (const Vec<Isa> b : halves) {
        // Which candidates are discarded says nothing about those that are kept.
        const uint32_t keep = Declassified(Isa::SignBits(b - (Eta == 2 ? 15 : 9)));
        end = Append<Isa>(end, Eta == 2 ? b - ((b > 4) & 5) - ((b > 9) & 5) : b, keep);
      }
    }
    return end;
  }
};

// Fills out[lane] for each lane in `wanted`.
template <class Isa, class Sampler, class Xof>
void SampleLanes(Xof& xof, LaneMask wanted, Samples<Isa>* out) {
  uint8_t blocks[kLanes<Isa>][Sampler::kRate + sizeof(Vec<Isa>) + kFieldSlack];
  int32_t* ends[kLanes<Isa>];
  for (int lane = 0; lane < kLanes<Isa>; ++lane) {
    // A last vector reaches past the block, into candidates that both samplers discard.
    std::fill(blocks[lane] + Sampler::kRate, std::end(blocks[lane]), 0xFF);
    ends[lane] = out[lane].values;
  }
  while (wanted != 0) {
    xof.template Squeeze<Sampler::kRate, Sampler::kRate>([&](int lane) { return blocks[lane]; },
                                                         wanted);
    for (LaneMask rest = wanted; rest != 0; rest &= rest - 1) {
      const int lane = std::countr_zero(rest);
      ends[lane] = Sampler::Take(blocks[lane], ends[lane]);
      if (ends[lane] >= out[lane].values + kN) wanted &= ~(1U << lane);
    }
  }
}

// Calls take(n, samples) with the polynomial of seed | index(n), for n = 0 ... count - 1.
template <class Isa, class Sampler, size_t SeedBytes, class IndexOf, class Take>
void Expand(const std::array<uint8_t, SeedBytes>& seed, int count, IndexOf index, Take take,
            InterleavedHash<Isa>& interleaved) {
  Sponges<Isa> sponges;
  IndexedSeed<SeedBytes> inputs[kLanes<Isa>];
  Samples<Isa> samples[kLanes<Isa>];
  InterleavedXof<Isa> xof = {sponges, interleaved};
  for (int first = 0, lanes = 0; first < count; first += lanes) {
    lanes = std::min(kLanes<Isa> - (interleaved.wants_lane() ? 1 : 0), count - first);
    for (int lane = 0; lane < kLanes<Isa>; ++lane) {
      inputs[lane] = {seed, static_cast<uint64_t>(index(first + lane))};
    }
    sponges.template Absorb<Sampler::kRate, IndexedSeed<SeedBytes>::kBytes>(
        [&](int lane) { return &inputs[lane]; }, FirstLanes(lanes));
    SampleLanes<Isa, Sampler>(xof, FirstLanes(lanes), samples);
    for (int lane = 0; lane < lanes; ++lane) take(first + lane, samples[lane]);
  }
}

template <class Isa, class Sampler>
void Expand(const auto& seed, int count, auto index, auto take) {
  InterleavedHash<Isa> no_hash;
  Expand<Isa, Sampler>(seed, count, index, take, no_hash);
}

// Algorithm 32, times `Factor`, into the first l columns of `matrix`.
template <class Isa, class P, int32_t Factor, int Columns>
void ExpandA(const uint8_t* rho, Matrix<Isa, P::kK, Columns>& matrix,
             InterleavedHash<Isa>& interleaved) {
  // Each entry's row and column, as the seed's two bytes. A table, since at -Os GCC would divide.
  static constexpr auto kPlaces = [] {
    std::array<uint16_t, P::kK * P::kL + kLanes<Isa>> places{};  // idle lanes look past the end
    for (int n = 0; n < P::kK * P::kL; ++n) places[n] = n / P::kL << 8 | n % P::kL;
    return places;
  }();
  Expand<Isa, UniformSampler<Isa>>(
      Load<Seed>(rho), P::kK * P::kL, [](int n) { return kPlaces[n]; },
      [&](int n, const Samples<Isa>& samples) {
        for (int i = 0; i < Isa::kVectors; i += 2) {
          Vec<Isa> pair[2] = {samples[i], samples[i + 1]};
          Ntt<Isa>::ToNttOrder(pair[0], pair[1]);
          for (int half = 0; half < 2; ++half) {
            matrix.at(kPlaces[n] >> 8, kPlaces[n] & 0xFF, i + half) =
                Factor == 1 ? pair[half] : Scale<Isa, Factor>(pair[half]);
          }
        }
      },
      interleaved);
}

template <class Isa, class P, int32_t Factor>
void ExpandA(const uint8_t* rho, Matrix<Isa, P::kK, P::kL>& matrix) {
  InterleavedHash<Isa> no_hash;
  ExpandA<Isa, P, Factor>(rho, matrix, no_hash);
}

}  // namespace sigmill::batch
