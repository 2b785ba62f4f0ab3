// Batches around the sizes of vectors and warps, with mixed keys, kinds and lengths.
#include <array>
#include <map>

#include "tests/known_answers/cases.h"

namespace sigmill::known_answers {
namespace {

// The first eight bytes of SHAKE128 over the signatures, by batch size and parameter set. The
// reference back end gave these, and has to give them again in each run.
const std::map<size_t, std::array<uint64_t, 3>>& Digests() {
  static const std::map<size_t, std::array<uint64_t, 3>> kDigests = {
      {0, {0x7D828FE8A42B9C7F, 0x7D828FE8A42B9C7F, 0x7D828FE8A42B9C7F}},
      {1, {0xDA715097E78B2062, 0x2B021F08AC246CF5, 0xCE931DF299C1C8B5}},
      {31, {0x66AABC18351CB81A, 0xD264E8103072C69C, 0xA540BFBBC6F52F88}},
      {33, {0xE0683F9DE9129F5C, 0x18B4E69D8955E86B, 0xA20271D10FD3F361}},
      {1000, {0xB4B2CFC4D589A0DC, 0xCF3EF3198559A88A, 0x98A043A1212CB7D5}},
  };
  return kDigests;
}

// The input of mu's hash ends from two bytes before to two after a block's boundary, for up to 18
// blocks; a GPU hashes 16. In between come other lengths and kinds.
Case MakeCase(Shake128& source, size_t i) {
  Case c;
  c.context = Draw(source, i % 3 == 0 ? 0 : i * 17 % 256);
  const size_t framing = kWideSeedBytes + 2 + c.context.size();
  if (i % 2 == 0) {
    const size_t blocks = std::max(i / 10 % 18, (framing + 2) / kShake256Rate) + 1;
    c.payload = Draw(source, blocks * kShake256Rate + i / 2 % 5 - 2 - framing);
  } else if (i % 14 == 1) {
    c = {.kind = Message::Kind::kMu, .payload = Draw(source, kWideSeedBytes)};
  } else if (i % 14 == 3) {
    c.kind = Message::Kind::kPreHashed;
    c.hash = PreHashNamed("SHA2-512");
    c.payload = Draw(source, 64);
  } else {
    c.payload = Draw(source, i % 14 == 5 ? 0 : i == 21 ? 70'000 : i * i % 701);
  }
  if (i % 5 != 0) c.rnd = Draw(source, kSeedBytes);
  return c;
}

void CheckBatch(const Subject& subject, Algorithm algorithm, size_t count) {
  const std::string name = std::string(Name(algorithm)) + ", batch of " + std::to_string(count);
  Shake128 source;
  source.Absorb(AsBytes(name));
  std::array<std::unique_ptr<SigningKey>, 3> signing_keys;
  std::array<std::unique_ptr<VerifyingKey>, 3> verifying_keys;
  for (size_t k = 0; k < signing_keys.size(); ++k) {
    const auto pair = KeyPair::FromSeed(subject.generator, algorithm, source.Squeeze<kSeedBytes>());
    signing_keys[k] = Must(subject.worker.PrepareSigningKey(algorithm, pair->private_key));
    verifying_keys[k] = Must(subject.worker.PrepareVerifyingKey(algorithm, pair->public_key.bytes));
  }

  std::vector<Case> cases(count);
  std::vector<SignItem> to_sign;
  std::vector<VerifyItem> to_verify;
  for (size_t i = 0; i < count; ++i) {
    Case& c = cases[i] = MakeCase(source, i);
    c.signature = Buffer(SignatureBytes(algorithm));  // no larger, for the sanitizers' sake
    const size_t k = i / 2 % signing_keys.size();
    to_sign.push_back({signing_keys[k].get(), c.message(), c.rnd.data(), c.signature.data()});
    to_verify.push_back({verifying_keys[k].get(), c.message(), c.signature});
  }
  Must(subject.worker.Sign(algorithm, to_sign));
  Shake128 hash;
  for (const Case& c : cases) hash.Absorb(c.signature);
  const auto digest = std::bit_cast<uint64_t>(hash.Squeeze<8>());
  Require(digest == Digests().at(count)[static_cast<size_t>(algorithm)],
          name + ": wrong digest " + std::to_string(digest));

  for (size_t i = 3; i < count; i += 4) {
    cases[i].signature[i * 37 % cases[i].signature.size()] ^= 1 << (i / 4 % 8);
  }
  Must(subject.worker.Verify(algorithm, to_verify));
  for (size_t i = 0; i < count; ++i) {
    Require(to_verify[i].valid == (i % 4 != 3), name + ": wrong verdict on " + std::to_string(i));
  }
}

}  // namespace

size_t CheckBatches(const Subject& subject, size_t largest) {
  size_t cases = 0;
  for (const auto& [count, digests] : Digests()) {
    if (count > largest) break;
    for (const Algorithm algorithm : kAlgorithms) CheckBatch(subject, algorithm, count);
    cases += kAlgorithms.size() * count;
  }
  return cases;
}

}  // namespace sigmill::known_answers
