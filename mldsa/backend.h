// What every back end offers. For the same key, message and rnd, all give the same bytes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "mldsa/message.h"
#include "mldsa/params.h"
#include "mldsa/result.h"

namespace sigmill {

// A key in the form that one back end computes with. It never changes, any worker of that back end
// may use it, and it must not outlive the back end.
class PreparedKey {
 public:
  PreparedKey() = default;
  PreparedKey(const PreparedKey&) = delete;
  PreparedKey& operator=(const PreparedKey&) = delete;
  virtual ~PreparedKey() = default;
};
class SigningKey : public PreparedKey {};
class VerifyingKey : public PreparedKey {};

struct SignItem {
  const SigningKey* key;
  Message message;
  const uint8_t* rnd;  // 32 bytes; all zero for deterministic signing
  uint8_t* signature;  // receives SignatureBytes(algorithm)
};

struct VerifyItem {
  const VerifyingKey* key;
  Message message;
  Bytes signature;  // of any length
  bool valid = false;
};

// What guards a batch against faults.
struct Checks {
  // If there are any, one for each item. A signature that does not verify under it fails the batch.
  std::span<const VerifyingKey* const> keys = {};

  // The caller's own work, such as signing a sample. A GPU's worker has it done while it waits.
  std::function<void()> meanwhile = nullptr;
};

// One thread's access to a back end: its scratch memory and, on a GPU, its stream.
//
// A batch has any size and may mix keys, which must all be of `algorithm`. If Sign fails, every
// signature of the batch is zeroed; if Verify fails, no item is valid.
class Worker {
 public:
  virtual ~Worker() = default;

  // `sk` is skEncode's output, and `pk` pkEncode's.
  Result<std::unique_ptr<SigningKey>> PrepareSigningKey(Algorithm algorithm, Bytes sk);
  Result<std::unique_ptr<VerifyingKey>> PrepareVerifyingKey(Algorithm algorithm, Bytes pk);

  Result<> Sign(Algorithm algorithm, std::span<const SignItem> items, const Checks& checks = {});
  Result<> Verify(Algorithm algorithm, std::span<VerifyItem> items);

 private:
  // The public methods have checked the keys' encodings and the messages' framing.
  virtual Result<std::unique_ptr<SigningKey>> DoPrepareSigningKey(Algorithm, Bytes sk) = 0;
  virtual Result<std::unique_ptr<VerifyingKey>> DoPrepareVerifyingKey(Algorithm, Bytes pk) = 0;
  virtual Result<> DoSign(Algorithm, std::span<const SignItem>) = 0;
  virtual Result<> DoVerify(Algorithm, std::span<VerifyItem>) = 0;

  // By default, one step after the other.
  virtual Result<> DoSignAndCheck(Algorithm, std::span<const SignItem>, const Checks&);
};

class Backend {
 public:
  virtual ~Backend() = default;

  // As `--backend` spells it.
  [[nodiscard]] virtual std::string_view name() const = 0;

  // A worker must not outlive its back end.
  virtual Result<std::unique_ptr<Worker>> NewWorker() = 0;
};

// Keys are generated on the CPU only.
class CpuBackend : public Backend {
 public:
  // ML-DSA.KeyGen_internal (Algorithm 6), into buffers of the algorithm's sizes.
  virtual void GenerateKey(Algorithm algorithm, const Seed& xi, uint8_t* pk, uint8_t* sk) const = 0;
};

// What a back end returns in the 2^-256 case that every attempt at a signature is rejected.
Error AttemptsExhausted();

// And what it returns if Checks::keys find a wrong signature.
Error DoesNotVerify();

// Whether every coefficient of s1 and s2 lies in [-eta, eta]. skDecode can yield others, which
// would overflow the packed sums of the fast back ends.
bool SecretsInRange(Algorithm algorithm, Bytes sk);

}  // namespace sigmill
