#include "cpu_fallback/reference/reference.h"

#include "cpu_fallback/reference/scheme.h"

namespace sigmill::reference {
namespace {

// The deepest call, ML-DSA-87 signing, keeps about 150 KiB of polynomials on the stack.
constexpr size_t kStackBytes = size_t{256} * 1024;

template <class P>
struct ReferenceSigningKey final : SigningKey {
  explicit ReferenceSigningKey(Bytes sk) : expanded{ExpandedPrivateKey(SkDecode<P>(sk.data()))} {}
  Secret<ExpandedPrivateKey<P>> expanded;
};

template <class P>
struct ReferenceVerifyingKey final : VerifyingKey {
  explicit ReferenceVerifyingKey(Bytes pk) : expanded(pk) {}
  ExpandedPublicKey<P> expanded;
};

class ReferenceWorker final : public Worker {
  Result<std::unique_ptr<SigningKey>> DoPrepareSigningKey(Algorithm algorithm, Bytes sk) override {
    return WithWipedStack<kStackBytes>(algorithm, [&]<class P>(P) -> std::unique_ptr<SigningKey> {
      return std::make_unique<ReferenceSigningKey<P>>(sk);
    });
  }

  Result<std::unique_ptr<VerifyingKey>> DoPrepareVerifyingKey(Algorithm algorithm,
                                                              Bytes pk) override {
    return WithParams(algorithm, [&]<class P>(P) -> std::unique_ptr<VerifyingKey> {
      return std::make_unique<ReferenceVerifyingKey<P>>(pk);
    });
  }

  Result<> DoSign(Algorithm algorithm, std::span<const SignItem> items) override {
    return WithWipedStack<kStackBytes>(algorithm, [&]<class P>(P) -> Result<> {
      for (const SignItem& item : items) {
        const auto& sk = static_cast<const ReferenceSigningKey<P>*>(item.key)->expanded;
        const WideSeed mu = ComputeMu(sk.tr, item.message);
        if (!SignInternal<P>(sk, mu, {item.rnd, kSeedBytes}, item.signature)) {
          return AttemptsExhausted();
        }
      }
      return {};
    });
  }

  Result<> DoVerify(Algorithm algorithm, std::span<VerifyItem> items) override {
    WithWipedStack<kStackBytes>(algorithm, [&]<class P>(P) {
      for (VerifyItem& item : items) {
        const auto& pk = static_cast<const ReferenceVerifyingKey<P>*>(item.key)->expanded;
        item.valid = VerifyInternal(pk, ComputeMu(pk.tr, item.message), item.signature);
      }
    });
    return {};
  }
};

class ReferenceBackend final : public CpuBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return "reference"; }

  Result<std::unique_ptr<Worker>> NewWorker() override {
    return std::make_unique<ReferenceWorker>();
  }

  void GenerateKey(Algorithm algorithm, const Seed& xi, uint8_t* pk, uint8_t* sk) const override {
    WithWipedStack<kStackBytes>(algorithm, [&]<class P>(P) { KeyGenInternal<P>(xi, pk, sk); });
  }
};

}  // namespace

std::unique_ptr<CpuBackend> NewBackend() { return std::make_unique<ReferenceBackend>(); }

Result<std::vector<uint8_t>> DerivePublicKey(Algorithm algorithm, Bytes sk) {
  return WithWipedStack<kStackBytes>(algorithm, [&]<class P>(P) -> Result<std::vector<uint8_t>> {
    if (sk.size() != P::kPrivateKeyBytes) return Error{"it has the wrong length"};
    if (!SecretsInRange(algorithm, sk)) {
      return Error{"a coefficient of s1 or s2 is outside [-eta, eta]"};
    }
    const DecodedPrivateKey<P> given = SkDecode<P>(sk.data());
    DecodedPrivateKey<P> derived = given;
    std::vector<uint8_t> pk(P::kPublicKeyBytes);
    CompleteKey(derived, pk.data());
    if (derived.t0 != given.t0) return Error{"t0 does not follow from s1 and s2"};
    if (derived.tr != given.tr) return Error{"tr is not the hash of the public key"};
    return pk;
  });
}

}  // namespace sigmill::reference
