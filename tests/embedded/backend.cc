#include "tests/embedded/backend.h"

#include <algorithm>

#include "cpu_fallback/reference/reference.h"
#include "keys/formats/firmware_key.h"

namespace sigmill::embedded {
namespace {

constexpr size_t kPieceBytes = 200;

template <class Base>
struct Key final : Base {
  explicit Key(Bytes raw) : bytes(raw.begin(), raw.end()) {}
  Buffer bytes;
};

bool Signs(const Device& device, Algorithm algorithm) {
  return !device.tiny() || algorithm != Algorithm::kMlDsa87;
}

class DeviceWorker final : public Worker {
 public:
  explicit DeviceWorker(Device& device) : device_(device) {}

 private:
  Result<std::unique_ptr<SigningKey>> DoPrepareSigningKey(Algorithm, Bytes sk) override {
    return std::unique_ptr<SigningKey>(new Key<SigningKey>(sk));
  }
  Result<std::unique_ptr<VerifyingKey>> DoPrepareVerifyingKey(Algorithm, Bytes pk) override {
    return std::unique_ptr<VerifyingKey>(new Key<VerifyingKey>(pk));
  }

  Result<> DoSign(Algorithm algorithm, std::span<const SignItem> items) override {
    const size_t size = SignatureBytes(algorithm);
    for (SignItem item : items) {
      const Buffer& key = static_cast<const Key<SigningKey>*>(item.key)->bytes;
      if (!Signs(device_, algorithm)) {
        const auto prepared = Must(reference_->PrepareSigningKey(algorithm, key));
        item.key = prepared.get();
        Must(reference_->Sign(algorithm, {&item, 1}));
        continue;
      }
      device_.Clear();
      const Word signature = device_.Reserve(size);
      const Word random = device_.Put({item.rnd, kSeedBytes});
      const int result =
          Call(algorithm, "sign", "", device_.Put(key), {signature}, item.message, {random});
      Require(result == 0, "it did not sign");
      std::ranges::copy(device_.Read(signature, size), item.signature);
    }
    return {};
  }

  Result<> DoVerify(Algorithm algorithm, std::span<VerifyItem> items) override {
    for (VerifyItem& item : items) {
      const Buffer& key = static_cast<const Key<VerifyingKey>*>(item.key)->bytes;
      const bool pure = item.message.kind == Message::Kind::kPure;
      item.valid = Verify(algorithm, "", key, item);
      if (device_.tiny() || !pure) continue;
      Require(Verify(algorithm, "_prepared", PreparedKeyBytes(algorithm, key), item) == item.valid,
              "the prepared key gives another verdict");
      ++turn_;
    }
    return {};
  }

  bool Verify(Algorithm algorithm, const std::string& form, Bytes key, const VerifyItem& item) {
    device_.Clear();
    const std::vector<Word> signature = {device_.Put(item.signature), item.signature.size()};
    const int result =
        Call(algorithm, "verify", form, device_.Put(key), signature, item.message, {});
    Require(result == 0 || result == -1, "there is no verdict");
    return result == 0;
  }

  // Each function takes the key, the signature, the message in its form, and perhaps randomness.
  int Call(Algorithm algorithm, const std::string& verb, const std::string& form, Word key,
           const std::vector<Word>& signature, const Message& message,
           const std::vector<Word>& random) {
    const auto call = [&](const std::string& ending, Word first, const std::vector<Word>& middle) {
      std::vector<Word> all = {first};
      for (const auto* part : {&signature, &middle, &random})
        all.insert(all.end(), part->begin(), part->end());
      return device_.Call(Function(algorithm, verb + ending), all);
    };
    const Bytes payload = message.payload;
    if (message.kind == Message::Kind::kMu) return call("_mu", key, {device_.Put(payload)});
    const Word context = device_.Put(message.context), context_size = message.context.size();
    if (message.kind == Message::Kind::kPreHashed) {
      return call(
          "_prehashed", key,
          {message.hash->oid.back(), device_.Put(payload), payload.size(), context, context_size});
    }
    if (++turn_ % 2 == 0 && (!device_.tiny() || payload.size() <= kPieceBytes)) {
      return call(form, key, {device_.Put(payload), payload.size(), context, context_size});
    }
    const Word stream = device_.Reserve(kStreamBytes);
    device_.Call(Function(algorithm, verb + form + "_begin"), {stream, key, context, context_size});
    Feed(stream, payload);
    return call("_finish", stream, {});
  }

  void Feed(Word stream, Bytes rest) {
    const Word buffer = device_.Reserve(kPieceBytes);
    for (size_t size = 0; !rest.empty(); size = (size + 67) % kPieceBytes) {
      const Bytes piece = rest.first(std::min(size, rest.size()));
      device_.Write(buffer, piece);
      Require(device_.Call("sigmill_mldsa_update", {stream, buffer, piece.size()}) == 0,
              "no update");
      rest = rest.subspan(piece.size());
    }
  }

  Device& device_;
  const std::unique_ptr<CpuBackend> reference_backend_ = reference::NewBackend();
  const std::unique_ptr<Worker> reference_ = Must(reference_backend_->NewWorker());
  size_t turn_ = 0;
};

class DeviceBackend final : public CpuBackend {
 public:
  explicit DeviceBackend(Device& device) : device_(device) {}

  [[nodiscard]] std::string_view name() const override { return "embedded"; }
  Result<std::unique_ptr<Worker>> NewWorker() override {
    return std::unique_ptr<Worker>(new DeviceWorker(device_));
  }

  void GenerateKey(Algorithm algorithm, const Seed& xi, uint8_t* pk, uint8_t* sk) const override {
    if (!Signs(device_, algorithm))
      return reference::NewBackend()->GenerateKey(algorithm, xi, pk, sk);
    device_.Clear();
    const Word public_key = device_.Reserve(PublicKeyBytes(algorithm));
    const Word private_key = device_.Reserve(PrivateKeyBytes(algorithm));
    Require(device_.Call(Function(algorithm, "generate_key"),
                         {public_key, private_key, device_.Put(xi)}) == 0,
            "it made no key");
    std::ranges::copy(device_.Read(public_key, PublicKeyBytes(algorithm)), pk);
    std::ranges::copy(device_.Read(private_key, PrivateKeyBytes(algorithm)), sk);
  }

 private:
  Device& device_;
};

}  // namespace

std::unique_ptr<CpuBackend> NewBackend(Device& device) {
  return std::make_unique<DeviceBackend>(device);
}

Buffer PreparedKeyBytes(Algorithm algorithm, const Buffer& public_key) {
  const keys::FirmwareKey key({algorithm, public_key});
  Buffer bytes(key.hash.size() + BytesOf(key.rows).size());
  std::ranges::copy(BytesOf(key.rows), std::ranges::copy(key.hash, bytes.begin()).out);
  return bytes;
}

}  // namespace sigmill::embedded
