// A long hash that runs in the last lane of sponges which have other work. By itself, each of its
// blocks would take most of the time that all lanes take together.
#pragma once

#include <cstdint>

#include "cpu_fallback/batch/sponges.h"

namespace sigmill::batch {

template <class Isa>
class InterleavedHash {
 public:
  static constexpr int kLane = kLanes<Isa> - 1;

  explicit InterleavedHash(Bytes input = {}) : rest_(input) {}

  // Of two lanes or four, one is too many to give up.
  [[nodiscard]] bool wants_lane() const { return kLanes<Isa> > 4 && rest_.size() >= kShake256Rate; }

  // Permutes the lanes in `active`, and absorbs a block meanwhile if its lane is not among them.
  void Permute(Sponges<Isa>& sponges, LaneMask active) {
    if (!wants_lane() || (active >> kLane) != 0) return sponges.Permute(active);
    hash_.Absorb(rest_.first(kShake256Rate), [&](uint64_t* state) {
      for (int i = 0; i < kKeccakWords; ++i) sponges.word(i, kLane) = state[i];
      sponges.Permute(active | 1U << kLane);
      for (int i = 0; i < kKeccakWords; ++i) state[i] = sponges.word(i, kLane);
    });
    rest_ = rest_.subspan(kShake256Rate);
  }

  // H(input). It does by itself what is left.
  void Finish(MutableBytes output) { hash_.Absorb(rest_).Squeeze(output); }

 private:
  ScalarShake256<Isa> hash_;
  Bytes rest_;
};

// Sponges with such a hash, as a sampler's Xof.
template <class Isa>
struct InterleavedXof {
  template <int Rate, int Size, class At>
  void Squeeze(At at, LaneMask active) {
    static_assert(Size == Rate);
    interleaved.Permute(sponges, active);
    sponges.template CopyOut<Rate / 8>(at);
  }

  Sponges<Isa>& sponges;
  InterleavedHash<Isa>& interleaved;
};

}  // namespace sigmill::batch
