// That the kernels' branches and addresses follow from public values alone (docs/security.md).
//
// Two runs make one attempt each, under keys that share only what is public. Before Reject, each
// attempt is rewritten to have the same challenge and to fail at the same place, or at none, with
// different values everywhere else. The simulator's traces of the two must then be equal.
#include <random>

#include "cpu_fallback/reference/scheme.h"
#include "tests/kernels/traced_kernels.h"
#include "tests/support/gpu.h"

namespace sigmill::cuda {
namespace {

namespace ref = reference;
using testing::ElementsAre;
using testing::IsEmpty;

// What is public of an attempt.
struct FileState {
  enum class Check : uint8_t { kNone, kR0, kZ, kCt0 };
  Check fails = Check::kNone;
  int row = 0;
  int coefficient = 0;
  int first_term =
      -1;  // c has tau neighbouring terms of one sign from here; by default random ones
};

template <class P>
class Attempt {
 public:
  // Secret 0 has s1 and s2 at their bounds, so that the packed sums reach +-beta.
  Attempt(const FileState& fate, uint8_t secret) : fate_(fate), secret_(secret), random_(secret) {
    const auto shared = TestKey(100, P::kAlgorithm);
    const auto own = ref::SkDecode<P>(TestKey(secret, P::kAlgorithm)->private_key.data());
    key_ = ref::SkDecode<P>(shared->private_key.data());
    std::tie(key_.key, key_.s1, key_.s2) = std::tie(own.key, own.s1, own.s2);
    for (int row = 0; secret == 0 && row < P::kK; ++row) {
      key_.s2[row].fill(row % 2 == 0 ? P::kEta : kQ - P::kEta);
      key_.s1[row % P::kL].fill(row % 3 == 0 ? P::kEta : kQ - P::kEta);
    }
    if (fate.fails == FileState::Check::kCt0) key_.t0[fate.row].fill(1 << (kD - 1));
    if (fate.first_term < 0) c_ = ref::SampleInBall_vartime<P>(Shake256().Absorb(AsBytes("c")));
    for (int n = 0; fate.first_term >= 0 && n < P::kTau; ++n) {
      c_[(fate.first_term + n) % kN] = fate.first_term % 2 == 0 ? 1 : kQ - 1;
    }
  }

  // Each stage's trace, from preparing the key to the end of the first round.
  std::map<std::string, uint64_t> Trace(kernels::Pipeline (*traced)(Algorithm)) {
    simt::Reset({.trace = true});
    const kernels::Pipeline p = traced(P::kAlgorithm);
    std::map<std::string, uint64_t> traces;
    simt::WatchKernels([&](const simt::KernelEvent& event) {
      if (event.has_run && event.As(p.pack.entry) != nullptr) traces["Pack"] = event.trace.whole;
      if (event.has_run && event.As(p.crh.entry) != nullptr) traces["CRH"] = event.trace.whole;
      return false;
    });
    simt::WatchBarriers([&](const simt::BarrierEvent& event) {
      constexpr std::array kNames = {"Start",  "ExpandMask", "Compute_w", "SampleInBall",
                                     "Reject", "Retire",     "Plan"};
      if (event.number >= kNames.size()) return;
      auto& workspace =
          *static_cast<kernels::Workspace<P>*>(ArgumentOf(event.call, p.sign.entry)->workspaces);
      // SampleInBall's first store is c~, which is public, and all that follows depends on that
      // alone.
      const bool ball = StageOf(event) == Stage::kSampleInBall;
      traces[kNames[event.number]] = ball ? event.trace.before_first_store : event.trace.whole;
      if (ball) Rewrite(workspace);
      if (StageOf(event) == Stage::kReject) CheckOutcome(workspace.slots[0]);
    });
    Buffer sk(P::kPrivateKeyBytes);
    ref::SkEncode(key_, sk.data());
    Buffer signature(P::kSignatureBytes);
    const Seed rnd = {secret_};
    {
      const auto gpu =
          Must(OpenDevice(0, {.block_warps = 1, .block_attempts = 1, .pipeline = traced}));
      const auto worker = Must(gpu->NewWorker());
      const auto key = Must(worker->PrepareSigningKey(P::kAlgorithm, sk));
      const SignItem item{key.get(), {}, rnd.data(), signature.data()};
      Must(worker->Sign(P::kAlgorithm, {&item, 1}));
    }
    simt::WatchKernels(nullptr);
    simt::WatchBarriers(nullptr);
    EXPECT_THAT(simt::Violations(), IsEmpty());
    EXPECT_EQ(traces.size(), 9U);
    return traces;
  }

 private:
  // Values in bounds, some of them just so, and one at the bound where the attempt is to fail.
  template <size_t Rows>
  ref::Vector<Rows> Draw(std::mt19937& random, int32_t bound, FileState::Check check) {
    ref::Vector<Rows> values;
    for (ref::Poly& row : values) {
      for (int32_t& value : row) {
        const auto magnitude =
            static_cast<int32_t>(random() % 200 == 0 ? bound - 1 : random() % bound);
        value = Lift(random() % 2 == 0 ? magnitude : -magnitude);
      }
    }
    if (fate_.fails == check) {
      values[fate_.row][fate_.coefficient] = Lift(secret_ % 2 == 0 ? bound : -bound);
    }
    return values;
  }

  template <size_t Rows>
  ref::Vector<Rows> TimesC(const ref::Vector<Rows>& s) const {
    return ref::InverseNtt(ref::ScalarVectorNtt(ref::Ntt(c_), ref::Ntt(s)));
  }

  void Rewrite(kernels::Workspace<P>& workspace) {
    std::mt19937 common(1);  // once the checks have passed, w0 - c*s2 and w1 are public
    const bool passes = fate_.fails == FileState::Check::kNone;
    r0_ = Draw<P::kK>(passes ? common : random_, P::kGamma2 - P::kBeta, FileState::Check::kR0);
    z_ = Draw<P::kL>(random_, P::kGamma1 - P::kBeta, FileState::Check::kZ);

    auto& slot = workspace.slots[0];
    const auto w0 = r0_ + TimesC(key_.s2);
    for (int row = 0; row < P::kK; ++row)
      std::ranges::transform(w0[row], slot.w0[row], [](int32_t a) { return Centered(a); });
    if (passes) std::memset(slot.transcript.w1, 0, sizeof slot.transcript.w1);
    ref::BitPack(z_ - TimesC(key_.s1), P::kZBits, P::kGamma1,
                 reinterpret_cast<uint8_t*>(workspace.masks));
    slot.transcript.c = {};
    for (int j = 0; j < kN; ++j)
      slot.transcript.c.lanes[j % 32] |= (Centered(c_[j]) & 3) << (j / 32 * 2);
  }

  void CheckOutcome(const kernels::Slot<P>& slot) const {
    const bool rejected = PlanOfBlock().rejected[0] != 0;
    if (fate_.fails != FileState::Check::kNone) {
      EXPECT_TRUE(rejected);
      return;
    }
    const auto ct0 = TimesC(key_.t0);
    Buffer hints;
    Buffer ends;
    for (int row = 0; row < P::kK; ++row) {
      for (int j = 0; j < kN; ++j) {
        if (std::abs(Centered(r0_[row][j]) + Centered(ct0[row][j])) > P::kGamma2)
          hints.push_back(j);
        if (row >= P::kL) continue;
        ASSERT_EQ(Lift(P::kGamma1 - static_cast<int32_t>(slot.z[row][j])), z_[row][j]);
      }
      ends.push_back(hints.size());
    }
    EXPECT_EQ(rejected, hints.size() > P::kOmega);
    EXPECT_TRUE(!rejected || fate_.first_term >= 0);
    hints.resize(P::kOmega);
    hints.insert(hints.end(), ends.begin(), ends.end());
    EXPECT_TRUE(rejected || std::equal(hints.begin(), hints.end(), slot.hints));
  }

  const FileState fate_;
  const uint8_t secret_;
  std::mt19937 random_;
  ref::DecodedPrivateKey<P> key_;
  ref::Poly c_ = {};
  ref::Vector<P::kK> r0_;
  ref::Vector<P::kL> z_;
};

template <class P>
std::vector<std::string> StagesThatDiffer(
    const FileState& fate, kernels::Pipeline (*traced)(Algorithm) = kernels::TracedPipeline) {
  const auto first = Attempt<P>(fate, 0).Trace(traced);
  std::vector<std::string> names;
  for (const auto& [name, trace] : Attempt<P>(fate, 1).Trace(traced)) {
    if (first.at(name) != trace) names.push_back(name);
  }
  return names;
}

TEST(CudaLeaks, SecretsChangeNoBranchAndNoAddress) {
  for (const Algorithm algorithm : kAlgorithms) {
    WithParams(algorithm, []<class P>(P) {
      using enum FileState::Check;
      for (const FileState& fate :
           {FileState{}, FileState{kR0, 0, 3}, FileState{kR0, P::kK - 1, kN - 1},
            FileState{kZ, P::kL - 1, 200}}) {
        EXPECT_THAT(StagesThatDiffer<P>(fate), IsEmpty())
            << Name(P::kAlgorithm) << " " << fate.coefficient;
      }
    });
  }
}

// Here the two have different hints, which must not show.
TEST(CudaLeaks, NorDoHintsBeforeTheBoundOnCt0HasPassed) {
  for (const int row : {0, 3}) {
    EXPECT_THAT(
        StagesThatDiffer<MlDsa44>({.fails = FileState::Check::kCt0, .row = row, .first_term = 0}),
        IsEmpty());
  }
}

TEST(CudaLeaks, APlantedOneIsFound) {
  for (const auto leaky : {kernels::TracedPipelineWithBranch, kernels::TracedPipelineWithAddress}) {
    EXPECT_THAT(StagesThatDiffer<MlDsa44>({}, leaky), ElementsAre("Start"));
  }
}

// No hash would give these, so only a rewritten attempt can have them.
TEST(CudaSums, ExtremeChallengesOnExtremeKeysGiveTheRightSums) {
  for (const Algorithm algorithm : kAlgorithms) {
    WithParams(algorithm, []<class P>(P) {
      for (const int first : {0, 1, kN - P::kTau, kN - 1}) {
        Attempt<P>({.first_term = first}, 0).Trace(kernels::PipelineFor);
      }
    });
  }
}

}  // namespace
}  // namespace sigmill::cuda
