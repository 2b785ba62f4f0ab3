// The batch code behind the Backend interface.
#pragma once

#include <memory>
#include <tuple>

#include "cpu_fallback/batch/keys.h"
#include "cpu_fallback/batch/signer.h"
#include "cpu_fallback/batch/verifier.h"
#include "mldsa/backend.h"
#include "mldsa/secret.h"

namespace sigmill::batch {

// The stack that each operation may leave secrets on. A test scans for what these would miss.
inline constexpr size_t kSignStackBytes = size_t{16} * 1024;
inline constexpr size_t kVerifyStackBytes = size_t{8} * 1024;
inline constexpr size_t kKeyStackBytes = size_t{64} * 1024;

template <class Isa>
class BatchWorker final : public Worker {
 public:
  explicit BatchWorker(const Ntt<Isa>& ntt) : ntt_(ntt) {}

 private:
  template <template <class, class> class T>
  using OnePerParameterSet = std::tuple<T<Isa, MlDsa44>, T<Isa, MlDsa65>, T<Isa, MlDsa87>>;

  Result<std::unique_ptr<SigningKey>> DoPrepareSigningKey(Algorithm algorithm, Bytes sk) override {
    return WithWipedStack<kKeyStackBytes>(
        algorithm, [&]<class P>(P) -> std::unique_ptr<SigningKey> {
          static_assert(sizeof(PreparedSigningKey<Isa, P>) <= size_t{192} * 1024);
          return std::make_unique<PreparedSigningKey<Isa, P>>(ntt_, sk.data());
        });
  }

  Result<std::unique_ptr<VerifyingKey>> DoPrepareVerifyingKey(Algorithm algorithm,
                                                              Bytes pk) override {
    return WithParams(algorithm, [&]<class P>(P) -> std::unique_ptr<VerifyingKey> {
      return std::make_unique<PreparedVerifyingKey<Isa, P>>(ntt_, pk.data());
    });
  }

  Result<> DoSign(Algorithm algorithm, std::span<const SignItem> items) override {
    return WithWipedStack<kSignStackBytes>(algorithm, [&]<class P>(P) {
      return std::get<Signer<Isa, P>>(signers_).Sign(ntt_, items);
    });
  }

  Result<> DoVerify(Algorithm algorithm, std::span<VerifyItem> items) override {
    WithWipedStack<kVerifyStackBytes>(
        algorithm, [&]<class P>(P) { std::get<Verifier<Isa, P>>(verifiers_).Verify(ntt_, items); });
    return {};
  }

  OnePerParameterSet<Signer> signers_;
  OnePerParameterSet<Verifier> verifiers_;
  const Ntt<Isa>& ntt_;
};

template <class Isa>
class BatchBackend final : public CpuBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return Isa::kName; }

  Result<std::unique_ptr<Worker>> NewWorker() override {
    return std::make_unique<BatchWorker<Isa>>(ntt_);
  }

  void GenerateKey(Algorithm algorithm, const Seed& xi, uint8_t* pk, uint8_t* sk) const override {
    WithWipedStack<kKeyStackBytes>(
        algorithm, [&]<class P>(P) { batch::GenerateKey<Isa, P>(ntt_, xi, pk, sk); });
  }

 private:
  Ntt<Isa> ntt_;
};

}  // namespace sigmill::batch
