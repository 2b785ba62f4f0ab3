// Long inputs are hashed by OpenSSL, whose assembly is 1.6 times as fast as our one-lane Keccak.
#include "cli/entry.h"

#include <openssl/evp.h>

#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "base/status.h"
#include "proto/limits.h"

namespace sigmill::cli {
namespace {

class Digest {
 public:
  // OpenSSL knows the hashes by ACVP's names too.
  explicit Digest(const PreHash& function)
      : size_(function.digest_bytes),
        algorithm_(EVP_MD_fetch(nullptr, std::string(function.name).c_str(), nullptr)),
        ok_(EVP_DigestInit_ex(context_.get(), algorithm_.get(), nullptr) == 1) {}

  void Update(Bytes bytes) {
    ok_ = ok_ && EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1;
  }

  absl::Status Finish(uint8_t* out) {
    if (ok_ && ((EVP_MD_get_flags(algorithm_.get()) & EVP_MD_FLAG_XOF) != 0
                    ? EVP_DigestFinalXOF(context_.get(), out, size_)
                    : EVP_DigestFinal_ex(context_.get(), out, nullptr)) == 1) {
      return absl::OkStatus();
    }
    return absl::InternalError("OpenSSL could not hash it");
  }

 private:
  size_t size_;
  Owned<EVP_MD, EVP_MD_free> algorithm_;
  Owned<EVP_MD_CTX, EVP_MD_CTX_free> context_{EVP_MD_CTX_new()};
  bool ok_;
};

void Feed(Entry& entry, std::span<Digest> digests, Progress& progress) {
  for (Digest& digest : digests) digest.Update(AsBytes(entry.payload));
  std::string().swap(entry.payload);
  while (entry.rest) {
    const absl::StatusOr<std::string_view> piece = entry.rest->ReadSome();
    entry.fault = piece.status();
    entry.unreadable = !piece.ok();
    if (!piece.ok() || piece->empty()) break;
    for (Digest& digest : digests) digest.Update(AsBytes(*piece));
    progress.Advance(0, piece->size());
  }
  entry.rest.reset();
}

}  // namespace

bool Entry::large() const { return fault.ok() && payload.size() > limits::kMessageBytes; }

void Entry::Fail(const absl::Status& status) {
  if (fault.ok() && !status.ok()) fault = At(line == 0 ? id : absl::StrCat("line ", line), status);
}

std::vector<WideSeed> Entry::ComputeMus(std::span<const WideSeed> trs, Progress& progress) {
  std::vector<WideSeed> mus(trs.size());
  if (!fault.ok()) return mus;
  std::vector<Digest> digests;
  for (const WideSeed& tr : trs) {
    Digest& digest = digests.emplace_back(*PreHashNamed("SHAKE-256"));
    const MuInput start(tr, Message::Pure({}, AsBytes(context)));
    for (const Bytes part : start.parts()) digest.Update(part);
  }
  Feed(*this, digests, progress);
  for (size_t i = 0; i < mus.size(); ++i) Fail(digests[i].Finish(mus[i].data()));
  return mus;
}

void Entry::ReplaceWithDigest(const PreHash& function, Progress& progress) {
  if (kind == Message::Kind::kMu) Fail(absl::InvalidArgumentError("mu cannot be pre-hashed"));
  if (!fault.ok()) return;
  Digest digest(function);
  Feed(*this, {&digest, 1}, progress);
  payload.resize(function.digest_bytes);
  Fail(digest.Finish(reinterpret_cast<uint8_t*>(payload.data())));
  kind = Message::Kind::kPreHashed;
  hash = &function;
}

void Entry::PrepareAsJwsPayload(bool is_token) {
  const size_t limit = (is_token ? 2 : 1) * kMaxJwsPayloadBytes;
  if (kind == Message::Kind::kMu || !context.empty()) {
    Fail(absl::InvalidArgumentError("a JWS has no context, and cannot be made from mu"));
  }
  if (fault.ok() && rest) {
    fault = rest->ReadPast(limit, payload);
    unreadable = !fault.ok();
  }
  rest.reset();
  if (payload.size() > limit) {
    Fail(absl::InvalidArgumentError("it is over 16 MiB, which is too large for a JWS"));
  }
}

}  // namespace sigmill::cli
