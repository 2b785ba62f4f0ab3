#include "bench/cpu/contenders.h"

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "bench/cpu/mldsa_native.h"
#include "cpu_fallback/cpu_backends.h"
#include "mldsa/key.h"

namespace sigmill::bench {
namespace {

constexpr Seed kNoRnd{};

class Sigmill final : public Contender {
 public:
  Sigmill(std::unique_ptr<CpuBackend> backend, Algorithm algorithm, const Seed& seed)
      : algorithm_(algorithm),
        backend_(std::move(backend)),
        worker_(*backend_->NewWorker()),
        pair_(KeyPair::FromSeed(*backend_, algorithm, seed)) {
    PrepareSigning();
    PrepareVerifying();
  }

  void GenerateKeys(std::span<const Seed> seeds, uint8_t* public_keys) override {
    uint8_t sk[MlDsa87::kPrivateKeyBytes];
    for (size_t i = 0; i < seeds.size(); ++i) {
      backend_->GenerateKey(algorithm_, seeds[i], public_keys + i * PublicKeyBytes(algorithm_), sk);
    }
  }

  void Sign(Mode mode, std::span<const Text> texts, uint8_t* signatures) override {
    std::vector<SignItem> items;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (mode == Mode::kCold) PrepareSigning();
      items.push_back({signing_key_.get(), Message::Pure(texts[i]), kNoRnd.data(),
                       signatures + i * SignatureBytes(algorithm_)});
      if (mode == Mode::kBatch && items.size() < kBatch && i + 1 < texts.size()) continue;
      if (!worker_->Sign(algorithm_, items).ok()) throw std::runtime_error("signing failed");
      items.clear();
    }
  }

  size_t Verify(Mode mode, std::span<const Text> texts, const uint8_t* signatures) override {
    const size_t size = SignatureBytes(algorithm_);
    size_t valid = 0;
    std::vector<VerifyItem> items;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (mode == Mode::kCold) PrepareVerifying();
      items.push_back(
          {verifying_key_.get(), Message::Pure(texts[i]), {signatures + i * size, size}});
      if (mode == Mode::kBatch && items.size() < kBatch && i + 1 < texts.size()) continue;
      if (worker_->Verify(algorithm_, items).ok()) {
        valid += std::ranges::count(items, true, &VerifyItem::valid);
      }
      items.clear();
    }
    return valid;
  }

 private:
  static constexpr size_t kBatch = 64;  // what the engine gives a CPU worker

  void PrepareSigning() {
    signing_key_ = *worker_->PrepareSigningKey(algorithm_, pair_->private_key);
  }
  void PrepareVerifying() {
    verifying_key_ = *worker_->PrepareVerifyingKey(algorithm_, pair_->public_key.bytes);
  }

  const Algorithm algorithm_;
  const std::unique_ptr<CpuBackend> backend_;
  const std::unique_ptr<Worker> worker_;
  const std::shared_ptr<const KeyPair> pair_;
  std::unique_ptr<SigningKey> signing_key_;
  std::unique_ptr<VerifyingKey> verifying_key_;
};

// It has no prepared keys and no batches, so all modes are the same.
class MldsaNative final : public Contender {
 public:
  MldsaNative(void* library, Algorithm algorithm, const Seed& seed)
      : api_(library),
        size_(SignatureBytes(algorithm)),
        pk_(PublicKeyBytes(algorithm)),
        sk_(PrivateKeyBytes(algorithm)) {
    api_.generate(pk_.data(), sk_.data(), seed.data());
  }

  void GenerateKeys(std::span<const Seed> seeds, uint8_t* public_keys) override {
    uint8_t sk[MlDsa87::kPrivateKeyBytes];
    for (size_t i = 0; i < seeds.size(); ++i) {
      api_.generate(public_keys + i * pk_.size(), sk, seeds[i].data());
    }
  }

  void Sign(Mode /*mode*/, std::span<const Text> texts, uint8_t* signatures) override {
    constexpr uint8_t kFraming[2] = {};
    for (size_t i = 0, size = 0; i < texts.size(); ++i) {
      api_.sign(signatures + i * size_, &size, texts[i].data(), texts[i].size(), kFraming,
                sizeof kFraming, kNoRnd.data(), sk_.data(), 0);
    }
  }

  size_t Verify(Mode /*mode*/, std::span<const Text> texts, const uint8_t* signatures) override {
    size_t valid = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      const int error = api_.verify(signatures + i * size_, size_, texts[i].data(), texts[i].size(),
                                    nullptr, 0, pk_.data());
      valid += error == 0 ? 1 : 0;
    }
    return valid;
  }

 private:
  MldsaNativeApi api_;
  size_t size_;
  std::vector<uint8_t> pk_;
  std::vector<uint8_t> sk_;
};

// It has no batches. Whether it keeps anything with a key depends on how it was built.
class WolfSsl final : public Contender {
 public:
  WolfSsl(void* library, Algorithm algorithm, const Seed& seed)
      : library_(library),
        algorithm_(algorithm),
        pair_(KeyPair::FromSeed(*NewBestCpuBackend(), algorithm, seed)) {
    ImportPrivate();
    ImportPublic();
  }

  void GenerateKeys(std::span<const Seed> seeds, uint8_t* public_keys) override {
    auto size = static_cast<uint32_t>(PublicKeyBytes(algorithm_));
    for (size_t i = 0; i < seeds.size(); ++i) {
      generate_(generated_.get(), seeds[i].data());
      export_public_(generated_.get(), public_keys + i * size, &size);
    }
  }

  void Sign(Mode mode, std::span<const Text> texts, uint8_t* signatures) override {
    auto size = static_cast<uint32_t>(SignatureBytes(algorithm_));
    for (size_t i = 0; i < texts.size(); ++i) {
      if (mode == Mode::kCold) ImportPrivate();
      sign_(private_.get(), nullptr, 0, signatures + i * size, &size, texts[i].data(), sizeof(Text),
            kNoRnd.data());
    }
  }

  size_t Verify(Mode mode, std::span<const Text> texts, const uint8_t* signatures) override {
    const auto size = static_cast<uint32_t>(SignatureBytes(algorithm_));
    size_t valid = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (mode == Mode::kCold) ImportPublic();
      int verdict = 0;
      verify_(public_.get(), signatures + i * size, size, nullptr, 0, texts[i].data(), sizeof(Text),
              &verdict);
      valid += verdict;
    }
    return valid;
  }

 private:
  using In = const uint8_t*;
  using Key = std::shared_ptr<void>;

  template <class Signature>
  [[nodiscard]] Signature* Api(const std::string& name) const {
    return Symbol<Signature>(library_, "wc_MlDsaKey_" + name);
  }

  [[nodiscard]] Key NewKey() const {
    constexpr int kNoDevice = -2;
    constexpr uint8_t kCategories[] = {2, 3, 5};
    const auto destroy = [api = Api<int(void*, void**)>("Delete")](void* k) { api(k, nullptr); };
    Key key(Api<void*(void*, int)>("New")(nullptr, kNoDevice), destroy);
    const auto index = std::ranges::find(kAlgorithms, algorithm_) - std::begin(kAlgorithms);
    Api<int(void*, uint8_t)>("SetParams")(key.get(), kCategories[index]);
    return key;
  }

  void ImportPrivate() {
    import_private_(private_.get(), pair_->private_key.data(), pair_->private_key.size());
  }
  void ImportPublic() {
    import_public_(public_.get(), pair_->public_key.bytes.data(), pair_->public_key.bytes.size());
  }

  using Generate = int(void*, In seed);
  using Export = int(void*, uint8_t*, uint32_t*);
  using Import = int(void*, In, uint32_t);
  using SignText = int(void*, In context, uint8_t, uint8_t*, uint32_t*, In text, uint32_t, In rnd);
  using VerifyText = int(void*, In, uint32_t, In context, uint8_t, In text, uint32_t, int* valid);

  void* const library_;
  const Algorithm algorithm_;
  const std::shared_ptr<const KeyPair> pair_;
  Generate* const generate_ = Api<Generate>("MakeKeyFromSeed");
  Export* const export_public_ = Api<Export>("ExportPubRaw");
  Import* const import_private_ = Api<Import>("ImportPrivRaw");
  Import* const import_public_ = Api<Import>("ImportPubRaw");
  SignText* const sign_ = Api<SignText>("SignCtxWithSeed");
  VerifyText* const verify_ = Api<VerifyText>("VerifyCtx");
  const Key generated_ = NewKey();
  const Key private_ = NewKey();
  const Key public_ = NewKey();
};

// Through circl/main.go, one call into Go for each block of messages.
class Circl final : public Contender {
 public:
  Circl(void* library, Algorithm algorithm, const Seed& seed)
      : library_(library), level_(static_cast<int>(algorithm)) {
    Symbol<void(int, const void*)>(library_, "peerSetKey")(level_, seed.data());
  }

  void GenerateKeys(std::span<const Seed> seeds, uint8_t* public_keys) override {
    Call("peerGenerate", Mode::kCold, seeds, public_keys);
  }
  void Sign(Mode mode, std::span<const Text> texts, uint8_t* signatures) override {
    Call("peerSign", mode, texts, signatures);
  }
  size_t Verify(Mode mode, std::span<const Text> texts, const uint8_t* signatures) override {
    return Call("peerVerify", mode, texts, signatures);
  }

 private:
  size_t Call(const char* name, Mode mode, std::span<const Text> inputs, const uint8_t* buffer) {
    return Symbol<int(int, int, const void*, int, const void*)>(library_, name)(
        level_, mode == Mode::kCold ? 1 : 0, inputs.data(), static_cast<int>(inputs.size()),
        buffer);
  }

  void* library_;
  int level_;
};

void* Open(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe)
  return library;
}

}  // namespace

std::unique_ptr<Contender> NewSigmill(std::unique_ptr<CpuBackend> backend, Algorithm algorithm,
                                      const Seed& seed) {
  return std::make_unique<Sigmill>(std::move(backend), algorithm, seed);
}

Contenders LoadPeers(const std::string& folder, Algorithm algorithm, const Seed& seed) {
  const auto open = [&](std::string_view name) {
    return Open(folder + "/" + std::string(name) + ".so");
  };
  return {{"mldsa-native", std::make_shared<MldsaNative>(open(Name(algorithm)), algorithm, seed)},
          {"circl", std::make_shared<Circl>(open("circl"), algorithm, seed)},
          {"wolfssl", std::make_shared<WolfSsl>(open("wolfssl"), algorithm, seed)},
          {"wolfssl-cached", std::make_shared<WolfSsl>(open("wolfssl-cached"), algorithm, seed)}};
}

}  // namespace sigmill::bench
