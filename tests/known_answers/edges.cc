// The cases that NIST's vectors lack.
#include <array>
#include <functional>

#include "cpu_fallback/reference/reference.h"
#include "cpu_fallback/reference/scheme.h"
#include "tests/known_answers/cases.h"

namespace sigmill::known_answers {
namespace {

namespace ref = reference;

// Under a public key with t1 = 0, w' is A * z whatever the challenge. So any z and h can be given
// the c~ that fits them, and a signature can be made whose only fault is the one under test.
template <class P>
class Forger {
 public:
  // With `twice`, it commits to what applying the sixth hint two times would give.
  Case Forge(const std::string& name, int32_t last_z, int hints, bool valid,
             bool twice = false) const {
    ref::Signature<P> signature{{}, ref::ExpandMask<P>({}, 0), {}};
    signature.z =
        ref::Coefficientwise([](int32_t z) { return Lift(Centered(z) / 2); }, signature.z);
    signature.z.back().back() = Lift(last_z);
    for (int n = 0; n < hints; ++n) signature.h[n % 2 * (P::kK - 1)][n / 2 * 5] = 1;
    const auto w = ref::InverseNtt(ref::MatrixVectorNtt(key_.a_hat, ref::Ntt(signature.z)));
    auto w1 = ref::Coefficientwise(UseHint_vartime<P>, signature.h, w);
    if (twice) w1.back()[10] = HintedHighBits<P>({w1.back()[10], Decompose<P>(w.back()[10]).low});
    signature.c_tilde = ref::CommitmentHash<P>(ComputeMu(key_.tr, {}), w1);
    Case c{.name = name, .key = pk_, .signature = Buffer(P::kSignatureBytes), .valid = valid};
    ref::SigEncode(signature, c.signature.data());
    return c;
  }

 private:
  Buffer pk_ = Buffer(P::kPublicKeyBytes);
  ref::ExpandedPublicKey<P> key_{pk_};
};

template <class P>
size_t CheckStrictVerification(Worker& worker) {
  constexpr int32_t kBound = P::kGamma1 - P::kBeta;
  const auto forger = std::make_unique<Forger<P>>();
  const Case good = forger->Forge("six hints", 0, 6, true);
  std::vector<Case> cases = {
      good,
      forger->Forge("z just inside its bound", kBound - 1, 0, true),
      forger->Forge("-z just inside its bound", 1 - kBound, 0, true),
      forger->Forge("z at its bound", kBound, 0, false),
      forger->Forge("-z at its bound", -kBound, 0, false),
      forger->Forge("omega hints", 0, P::kOmega, true),
  };
  // Most of these describe the same hints as `good`, in an encoding that is not the one allowed.
  const auto spoil = [&](const char* name, const std::function<void(Buffer&, uint8_t*)>& change) {
    Case& c = cases.emplace_back(good);
    c.name = name;
    c.valid = false;
    change(c.signature, &c.signature[P::kHintOffset]);
  };
  constexpr int kLastEnd = P::kHintBytes - 1;
  spoil("hints out of order", [](Buffer&, uint8_t* h) { std::swap(h[1], h[2]); });
  const auto repeat = [](Buffer&, uint8_t* h) { h[6] = h[5], h[kLastEnd] = 7; };
  spoil("a hint twice", repeat);
  Case& twice = cases.emplace_back(forger->Forge("a hint that counts twice", 0, 6, false, true));
  repeat(twice.signature, &twice.signature[P::kHintOffset]);
  spoil("padding after the hints", [](Buffer&, uint8_t* h) { h[6] = 1; });
  spoil("padding in the last place", [](Buffer&, uint8_t* h) { h[P::kOmega - 1] = 1; });
  spoil("a count that falls", [](Buffer&, uint8_t* h) { h[P::kOmega + 1] = 2; });
  spoil("a count past omega", [](Buffer&, uint8_t* h) { h[kLastEnd] = P::kOmega + 1; });
  spoil("counts of 255", [](Buffer&, uint8_t* h) { std::fill_n(h + P::kOmega, P::kK, 255); });
  spoil("the last bit of c~", [](Buffer& s, uint8_t*) { s[P::kCTildeBytes - 1] ^= 0x80; });
  spoil("a byte short", [](Buffer& s, uint8_t*) { s.pop_back(); });
  spoil("a byte long", [](Buffer& s, uint8_t*) { s.push_back(0); });
  spoil("no signature", [](Buffer& s, uint8_t*) { s.clear(); });
  cases.push_back(good);
  VerifyCases(worker, P::kAlgorithm, cases);
  return cases.size();
}

// s1 and s2 at +-eta fill the packed sums most. A row of t0 at its bounds makes the rejections for
// c * t0 and for the number of hints common. The key is not a consistent one, but signing is
// defined.
template <class P>
size_t CheckExtremeKey(const Subject& subject, const KeyPair& pair) {
  auto key = ref::SkDecode<P>(pair.private_key.data());
  key.s1[0].fill(P::kEta);
  key.s1[1].fill(kQ - P::kEta);
  key.s2[0].fill(kQ - P::kEta);
  key.s2[1].fill(P::kEta);
  for (int32_t& t : key.t0[0]) t = t % 2 == 0 ? 1 << (kD - 1) : kQ + 1 - (1 << (kD - 1));
  Buffer sk(P::kPrivateKeyBytes);
  ref::SkEncode(key, sk.data());

  std::vector<Case> cases;
  for (int i = 0; i < (P::kAlgorithm == Algorithm::kMlDsa44 ? 40 : 8); ++i) {
    cases.push_back({.key = sk, .payload = Buffer(i, static_cast<uint8_t>(i))});
  }
  std::vector<Case> expected = cases;
  SignCases(*Must(ref::NewBackend()->NewWorker()), P::kAlgorithm, expected);
  SignCases(subject.worker, P::kAlgorithm, cases);
  Require(std::ranges::equal(cases, expected, {}, &Case::signature, &Case::signature),
          "wrong signature under an extreme key");
  return cases.size();
}

// Whether the verifier finds these low bits anywhere in w', with this hint.
template <class P>
bool Reaches(const KeyPair& pair, Bytes sigma, int32_t low, bool hint) {
  const auto key = std::make_unique<ref::ExpandedPublicKey<P>>(pair.public_key.bytes);
  const auto signature = ref::SigDecode<P>(sigma);
  if (!signature) return false;
  using ref::operator-;
  const auto c = ref::SampleInBall_vartime<P>(Shake256().Absorb(signature->c_tilde));
  const auto w = ref::InverseNtt(ref::MatrixVectorNtt(key->a_hat, ref::Ntt(signature->z)) -
                                 ref::ScalarVectorNtt(ref::Ntt(c), key->t1_hat));
  for (int n = 0; n < P::kK * kN; ++n) {
    const bool has_hint = signature->h[n / kN][n % kN] != 0;
    if (Decompose<P>(w[n / kN][n % kN]).low == low && has_hint == hint) return true;
  }
  return false;
}

// A search found these messages, in whose signatures w0 - c*s2 + c*t0 is -gamma2 somewhere. That
// needs a hint in the first, and none in the second, where w1 is 0.
template <class P>
size_t CheckHintsAtTheBound(Worker& worker, const KeyPair& pair) {
  constexpr std::array kFound = P::kAlgorithm == Algorithm::kMlDsa44   ? std::array{286, 26542}
                                : P::kAlgorithm == Algorithm::kMlDsa65 ? std::array{124, 6148}
                                                                       : std::array{695, 23818};
  std::vector<Case> cases;
  for (const int n : kFound) {
    cases.push_back({.key = PrivateKeyOf(pair),
                     .payload = {static_cast<uint8_t>(n >> 8), static_cast<uint8_t>(n)}});
  }
  SignCases(worker, P::kAlgorithm, cases);
  Require(Reaches<P>(pair, cases[0].signature, P::kGamma2, true) &&
              Reaches<P>(pair, cases[1].signature, -P::kGamma2, false),
          "a wrong hint at -gamma2");
  return cases.size();
}

template <class P>
size_t CheckContexts(Worker& worker, const KeyPair& pair) {
  std::vector<Case> cases(2, {.name = "empty message", .key = PrivateKeyOf(pair), .valid = true});
  cases[1].context = Buffer(kMaxContextBytes, 'c');
  SignCases(worker, P::kAlgorithm, cases);
  for (Case& c : cases) c.key = pair.public_key.bytes;
  Case& other = cases.emplace_back(Case(cases[1]));
  other.name = "the context's last byte moved into the message";
  other.context.pop_back();
  other.payload = {'c'};
  other.valid = false;
  VerifyCases(worker, P::kAlgorithm, cases);

  // A length of 256 would wrap to the framing of an empty context.
  const Buffer too_long(kMaxContextBytes + 1);
  const auto key = Must(worker.PrepareSigningKey(P::kAlgorithm, pair.private_key));
  for (const Message& faulty :
       {Message::Pure({}, too_long), Message::Mu(Bytes(too_long).first(63))}) {
    Buffer signature(P::kSignatureBytes, 1);
    const SignItem item{key.get(), faulty, too_long.data(), signature.data()};
    Require(!worker.Sign(P::kAlgorithm, {&item, 1}).ok(), "a faulty message was signed");
    Require(signature == Buffer(P::kSignatureBytes), "a failed item's output was not zeroed");
  }
  return cases.size() + 2;
}

template <class P>
size_t CheckBadKeys(Worker& worker, const KeyPair& pair) {
  const Bytes sk = pair.private_key;
  Require(!worker.PrepareSigningKey(P::kAlgorithm, sk.subspan(1)).ok(), "a short sk was taken");
  Require(!worker.PrepareVerifyingKey(P::kAlgorithm, sk).ok(), "a long pk was taken");
  size_t cases = 2;
  for (int32_t beyond = P::kEta + 1; beyond < (1 << P::kEtaBits) - P::kEta; ++beyond, cases += 2) {
    for (const bool first : {true, false}) {
      auto key = ref::SkDecode<P>(sk.data());
      (first ? key.s1[0][0] : key.s2.back().back()) = kQ - beyond;
      Buffer bad(P::kPrivateKeyBytes);
      ref::SkEncode(key, bad.data());
      Require(!worker.PrepareSigningKey(P::kAlgorithm, bad).ok(), "a secret past eta was taken");
    }
  }
  return cases;
}

}  // namespace

size_t CheckMalformedSignatures(const Subject& subject) {
  size_t cases = 0;
  for (const Algorithm algorithm : kAlgorithms) {
    cases += WithParams(algorithm,
                        [&]<class P>(P) { return CheckStrictVerification<P>(subject.worker); });
  }
  return cases;
}

size_t CheckEdgeCases(const Subject& subject) {
  size_t cases = CheckMalformedSignatures(subject);
  for (const Algorithm algorithm : kAlgorithms) {
    const auto pair = KeyPair::FromSeed(subject.generator, algorithm, {1, 2, 3});
    cases += WithParams(algorithm, [&]<class P>(P) {
      return CheckExtremeKey<P>(subject, *pair) + CheckContexts<P>(subject.worker, *pair) +
             CheckHintsAtTheBound<P>(subject.worker, *pair) +
             CheckBadKeys<P>(subject.worker, *pair);
    });
  }
  return cases;
}

}  // namespace sigmill::known_answers
