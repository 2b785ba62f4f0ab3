// SimpleBitPack and SimpleBitUnpack (Algorithms 16 and 18), a vector at a time.
//
// Four fields of an even width make whole bytes, and if the width is 16 to 26, each field can be
// moved between those bytes and its lane by a byte shuffle and a shift. Narrower fields are joined
// in pairs until they are that wide.
#pragma once

#include <cstdint>
#include <cstring>

#include "cpu_fallback/batch/lanes.h"

namespace sigmill::batch {

// How far LoadFields may read past the end of its fields. That is less than a vector's fields take,
// and StoreFields writes less far.
inline constexpr int kFieldSlack = 32;

template <int Bits>
inline constexpr bool kFitsLane = Bits >= 16 && Bits <= 26 && Bits % 2 == 0;

template <class Isa>
concept ShufflesBytes = requires { &Isa::ShuffleBytes; };

// How far into its first byte the field of each lane begins.
template <class Isa, int Bits>
inline constexpr Vec<Isa> kFieldShifts = Tabulate<Vec<Isa>>([](int i) { return i * Bits % 8; });

// For each packed byte, the byte that contributes to it, of the lanes First, First + Step and so
// on.
template <class Isa, int Bits, int First, int Step>
inline constexpr auto kPackingShuffle = Tabulate<typename Isa::ByteVec>([](int i) {
  for (int lane = First; lane < 4; lane += Step) {
    const int first = lane * Bits / 8;
    if (i % 16 >= first && 8 * (i % 16) < (lane + 1) * Bits) return 4 * lane + i % 16 - first;
  }
  return -1;
});

// Vector `index` of the fields at `in`.
template <class Isa, int Bits>
SIGMILL_INLINE Vec<Isa> LoadFields(const uint8_t* in, int index) {
  static_assert(kFitsLane<Bits>);
  in += index * (Isa::kWidth * Bits / 8);
  Vec<Isa> v{};
  if constexpr (Bits <= 24 && requires { Isa::kPermutesHalves; }) {
    const auto halves = Load<typename VectorOf<uint16_t, sizeof v>::Type>(in);
    const auto spread = Shuffle<[](int i) { return i / 2 * Bits / 16 + i % 2; }>(halves, halves);
    constexpr auto kShifts = Tabulate<Vec<Isa>>([](int i) { return i * Bits % 16; });
    v = reinterpret_cast<Vec<Isa>>(spread) >> kShifts;
  } else if constexpr (ShufflesBytes<Isa>) {
    constexpr auto kSpread =
        Tabulate<typename Isa::ByteVec>([](int i) { return i % 16 / 4 * Bits / 8 + i % 4; });
    v = Isa::ShuffleBytes(Isa::LoadChunks(in, Bits / 2), kSpread) >> kFieldShifts<Isa, Bits>;
  } else {
    SIGMILL_UNROLL
    for (int i = 0; i < Isa::kWidth; ++i) v[i] = Load<int32_t>(in + i * Bits / 8) >> (i * Bits % 8);
  }
  return v & ((1 << Bits) - 1);
}

// Fields must be stored in order, since each vector overwrites the slack of the one before.
template <class Isa, int Bits>
SIGMILL_INLINE void StoreFields(Vec<Isa> v, uint8_t* out) {
  static_assert(kFitsLane<Bits>);
  if constexpr (ShufflesBytes<Isa> && Bits % 8 == 0) {
    Isa::StoreChunks(Isa::ShuffleBytes(v, kPackingShuffle<Isa, Bits, 0, 1>), out, Bits / 2);
  } else if constexpr (ShufflesBytes<Isa>) {
    v <<= kFieldShifts<Isa, Bits>;
    Isa::StoreChunks(Isa::ShuffleBytes(v, kPackingShuffle<Isa, Bits, 0, 2>) |
                         Isa::ShuffleBytes(v, kPackingShuffle<Isa, Bits, 1, 2>),
                     out, Bits / 2);
  } else {
    uint64_t pending = 0;
    SIGMILL_UNROLL
    for (int i = 0; i < Isa::kWidth; ++i) {
      pending |= static_cast<uint64_t>(v[i]) << (i * Bits % 8);
      Store(out + i * Bits / 8, pending);
      pending >>= (i * Bits % 8 + Bits) / 8 * 8;
    }
  }
}

// Writes exactly Count vectors of fields: field(i) gives vector i, with values in [0, 2^Bits).
template <class Isa, int Bits, int Count = Isa::kVectors, class Field>
SIGMILL_INLINE void Pack(Field field, uint8_t* out) {
  if constexpr (kFitsLane<Bits>) {
    constexpr int kStep = Isa::kWidth * Bits / 8;
    SIGMILL_UNROLL_BY(3)
    for (int i = 0; i < Count - 1; ++i) StoreFields<Isa, Bits>(field(i), out + i * kStep);
    uint8_t last[kStep + kFieldSlack];
    StoreFields<Isa, Bits>(field(Count - 1), last);
    std::memcpy(out + (Count - 1) * kStep, last, kStep);
  } else if constexpr (Bits <= 6 && requires { &Isa::ToBytes; }) {
    const auto joined = [&](int i) SIGMILL_LAMBDA {
      const auto bytes =
          Isa::ToBytes(field(4 * i), field(4 * i + 1), field(4 * i + 2), field(4 * i + 3));
      const auto pairs = Isa::DotBytes(bytes, Vec<Isa>{} + 0x10001 * (1 | 1 << (8 + Bits)));
      return AcrossChunks(Isa::DotHalves(pairs, Vec<Isa>{} + (1 | 1 << (16 + 2 * Bits))));
    };
    Pack<Isa, 4 * Bits, Count / 4>(joined, out);
  } else {
    const auto joined = [&](int i) SIGMILL_LAMBDA {
      Vec<Isa> even = field(2 * i);
      Vec<Isa> odd = field(2 * i + 1);
      Unzip<4>(even, odd);  // within chunks is cheaper, and one shuffle restores the order
      using Pairs = typename VectorOf<uint64_t, sizeof even>::Type;
      return reinterpret_cast<Vec<Isa>>(AcrossChunks(reinterpret_cast<Pairs>(even | odd << Bits)));
    };
    Pack<Isa, 2 * Bits, Count / 2>(joined, out);
  }
}

template <class Isa, int Bits>
void Pack(const Poly<Isa>& poly, uint8_t* out) {
  Pack<Isa, Bits>([&](int i) SIGMILL_LAMBDA { return poly[i]; }, out);
}

// Reads exactly Count vectors of fields into the start of `poly`.
template <class Isa, int Bits, int Count = Isa::kVectors>
void Unpack(const uint8_t* in, Poly<Isa>& poly) {
  if constexpr (kFitsLane<Bits>) {
    constexpr int kStep = Isa::kWidth * Bits / 8;
    for (int i = 0; i < Count - 1; ++i) poly[i] = LoadFields<Isa, Bits>(in, i);
    uint8_t last[kStep + kFieldSlack] = {};
    std::memcpy(last, in + (Count - 1) * kStep, kStep);
    poly[Count - 1] = LoadFields<Isa, Bits>(last, 0);
  } else {
    Unpack<Isa, 2 * Bits, Count / 2>(in, poly);
    for (int i = Count / 2 - 1; i >= 0; --i) {
      Vec<Isa> first = poly[i] & ((1 << Bits) - 1);
      Vec<Isa> second = poly[i] >> Bits;
      Zip<Isa::kWidth>(first, second);
      poly[2 * i] = first;
      poly[2 * i + 1] = second;
    }
  }
}

}  // namespace sigmill::batch
