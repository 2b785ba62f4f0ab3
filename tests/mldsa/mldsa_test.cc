#include <gtest/gtest.h>

#include <charconv>
#include <limits>
#include <random>

#include "mldsa/field.h"
#include "mldsa/message.h"
#include "mldsa/rounding.h"
#include "tests/known_answers/arithmetic.h"
#include "tests/known_answers/digests.h"

namespace sigmill {
namespace {

using known_answers::Mod;

// The digest is from ML-DSA/accumulated in github.com/C2SP/CCTV.
TEST(Rounding, MatchesThePublishedDigestOverAllOfZq) {
  Shake128 hash;
  for (int32_t r = 0; r < kQ; ++r) {
    const Split a = Decompose<MlDsa44>(r);
    const Split b = Decompose<MlDsa65>(r);
    std::array<char, 160> text;
    char* end = text.data();
    for (const int32_t value :
         {Centered(r), Abs(Centered(r)), Power2Round(r).high, Lift(Power2Round(r).low), a.high,
          UseHint_vartime<MlDsa44>(true, r), a.low, Abs(a.low), b.high,
          UseHint_vartime<MlDsa65>(true, r), b.low, Abs(b.low)}) {
      end = std::to_chars(end, end + 12, value).ptr;
      *end++ = '\n';
    }
    hash.Absorb(AsBytes({text.data(), end}));
  }
  known_answers::Buffer digest(32);
  hash.Squeeze(digest);
  EXPECT_EQ(digest, known_answers::FromHex(
                        "f930663417278156ab05d940294a77210a809c924d8ab63ec72f4526247602c7"));
}

template <class P>
void ExpectHintsAgree() {
  for (int32_t w1 = 0; w1 < P::kW1Values; ++w1) {
    for (const int32_t edge : {-P::kGamma2, 0, P::kGamma2}) {
      for (int32_t low = edge - 2; low <= edge + 2; ++low) {
        const int32_t r = Mod(w1 * 2 * P::kGamma2 + low);
        ASSERT_EQ(HintFromLowBits_vartime<P>(low, w1), MakeHint<P>(Mod(-low), r) != 0)
            << w1 << " " << low;
      }
    }
  }
}

TEST(Rounding, HintsFromLowBitsAreTheStandards) {
  ExpectHintsAgree<MlDsa44>();
  ExpectHintsAgree<MlDsa65>();
}

TEST(Field, ReductionsKeepTheirBounds) {
  using Limits = std::numeric_limits<int32_t>;
  std::vector<int32_t> inputs = {Limits::min(), Limits::max(), Limits::max() - (1 << 22), -1, 0, 1};
  for (std::mt19937 random; inputs.size() < 2000;) inputs.push_back(static_cast<int32_t>(random()));
  for (const int32_t a : inputs) {
    for (int m = 1; m < kN; ++m) {
      const auto [value, quotient] = MakeBarrettFactor(Zeta(m));
      const int64_t product = int64_t{a} * value - (int64_t{a} * quotient >> 32) * kQ;
      ASSERT_EQ(Mod(product), Mod(int64_t{a} * Zeta(m)));
      ASSERT_TRUE(product > -kQ / 4 - 1 && product < kQ + kQ / 4 + 1) << product;
    }
    const int64_t wide = int64_t{a} * (kQ - 3);
    ASSERT_LT(Abs(MontgomeryReduce(wide)), kQ);
    ASSERT_EQ(Mod(int64_t{MontgomeryReduce(wide)} * kMontgomeryOne), Mod(wide));
    if (a > Limits::max() - (1 << 22)) continue;
    ASSERT_LE(Abs(PartialReduce(a)), kQ / 4 * 3);
    ASSERT_EQ(Canonical(a), Mod(a));
  }
}

TEST(Shake, SmallPiecesAreTheSameStreamAcrossBlocks) {
  const auto whole = Shake256().Squeeze<3 * 200>();  // 3 does not divide its rate
  Shake256 xof;
  for (size_t at = 0; at < whole.size(); at += 3) {
    ASSERT_TRUE(std::ranges::equal(xof.Squeeze<3>(), Bytes(whole).subspan(at, 3))) << at;
  }
}

TEST(Message, MusInputReadsTheSameInAnyPieces) {
  const WideSeed tr{9};
  const auto text = Shake128().Squeeze<1000>();
  const Message message = Message::Pure(text, AsBytes("context"));
  const MuInput input(tr, message);
  for (const size_t size : {1, 7, 135, 136, 137, 999}) {
    Shake256 hash;
    std::vector<uint8_t> piece(size);
    for (size_t at = 0; at < input.size(); at += size) {
      hash.Absorb(Bytes(piece).first(input.Read(at, piece)));
    }
    EXPECT_EQ(hash.Squeeze<kWideSeedBytes>(), ComputeMu(tr, message)) << size;
  }
}

}  // namespace
}  // namespace sigmill
