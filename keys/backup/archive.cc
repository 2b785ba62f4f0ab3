#include "keys/backup/archive.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "keys/formats/der.h"
#include "keys/formats/time.h"

namespace sigmill::keys {
namespace {

constexpr std::string_view kName = "sigmill-backup ";
constexpr std::string_view kFirstLine = "sigmill-backup 1\n";
constexpr int kBackupIterations = 600'000;
constexpr size_t kBackupSaltBytes = 16;
constexpr size_t kNonceBytes = 12;
constexpr size_t kTagBytes = 16;
constexpr size_t kHeaderBytes = kFirstLine.size() + kBackupSaltBytes + kNonceBytes;

// In the order of their bits.
auto FlagsOf(auto& saved) {
  return std::array{&saved.marks.staged, &saved.marks.disabled, &saved.marks.retired,
                    &saved.marks.destroyed, &saved.encrypted};
}

auto TimesOf(auto& saved) {
  return std::array{&saved.marks.enabled_at, &saved.marks.disabled_at, &saved.marks.retired_at};
}

// AES-256-GCM in place, on what lies between the header and the tag.
bool Crypt(SecretBytes& file, const Passphrase& passphrase, bool encrypt) {
  const Bytes salt = Bytes(file).subspan(kFirstLine.size(), kBackupSaltBytes);
  const Passphrase::DerivedKey* const key =
      passphrase.Derive({std::string(AsText(salt)), kBackupIterations});
  const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> owner(EVP_CIPHER_CTX_new());
  EVP_CIPHER_CTX* const cipher = owner.get();
  uint8_t* const body = &file[kHeaderBytes];
  uint8_t* const tag = &file[file.size() - kTagBytes];
  int size = 0;
  return key != nullptr &&
         EVP_CipherInit(cipher, EVP_aes_256_gcm(), key->data(), body - kNonceBytes, encrypt) == 1 &&
         EVP_CipherUpdate(cipher, nullptr, &size, file.data(), kHeaderBytes) == 1 &&
         EVP_CipherUpdate(cipher, body, &size, body, static_cast<int>(tag - body)) == 1 &&
         (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag) == 1) &&
         EVP_CipherFinal(cipher, tag, &size) == 1 &&
         (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag) == 1);
}

absl::Status TakeRecord(Bytes& contents, SavedKeys& keys) {
  const auto malformed = [] {
    return Invalid("it is authentic, but one of its records is malformed");
  };
  Bytes record = TakeElement(contents, kSequence).value_or(Bytes());
  std::array<Bytes, 8> fields;
  for (Bytes& field : fields) {
    const std::optional<Bytes> taken = TakeElement(record, kOctetString);
    if (!taken) return malformed();
    field = *taken;
  }
  const auto [name, digits, flags, times, public_key, private_key, creation, certificate] = fields;
  const auto text = [](Bytes bytes) { return std::string(AsText(bytes)); };
  SavedVersion saved = {.marks = {},
                        .public_key = PublicKey::FromRaw(public_key),
                        .creation = text(creation),
                        .certificate = text(certificate)};
  const std::vector<std::string> time_texts = absl::StrSplit(text(times), ' ');
  const auto bits = FlagsOf(saved);
  uint32_t number = 0;
  if (!record.empty() || !CheckKeyName(text(name)).ok() ||
      !absl::SimpleAtoi(text(digits), &number) || time_texts.size() != TimesOf(saved).size() ||
      flags.size() != 1 || flags[0] >> bits.size() != 0) {
    return malformed();
  }
  for (size_t i = 0; i < time_texts.size(); ++i) {
    const std::optional<absl::Time> time = TimeFromText(time_texts[i]);
    if (!time) return malformed();
    *TimesOf(saved)[i] = *time;
  }
  for (size_t i = 0; i < bits.size(); ++i) *bits[i] = (flags[0] >> i & 1) != 0;
  if (!private_key.empty()) {
    saved.pair = ParsePrivateKey(private_key).value_or(PrivateKey()).pair;
    if (saved.pair == nullptr || !std::ranges::equal(saved.pair->public_key.bytes, public_key)) {
      return malformed();
    }
  }
  return keys[text(name)].emplace(number, std::move(saved)).second ? absl::OkStatus() : malformed();
}

}  // namespace

absl::StatusOr<SecretBytes> BackupContents(const SavedKeys& keys) {
  const auto field = [](Bytes bytes) { return Element(kOctetString, {bytes}); };
  SecretBytes contents;
  for (const auto& [name, versions] : keys) {
    for (const auto& [number, saved] : versions) {
      uint8_t flags = 0;
      for (int i = 0; const bool* flag : FlagsOf(saved)) flags |= int{*flag} << i++;
      std::vector<std::string> times;
      for (const absl::Time* time : TimesOf(saved)) times.push_back(ExactTimeText(*time));
      SecretBytes private_key;
      if (saved.pair != nullptr) {
        SIGMILL_ASSIGN_OR_RETURN(
            private_key, EncodePrivateKey(*saved.pair, BestForm(*saved.pair), Format::kDer, {}));
      }
      const SecretBytes record = Element(
          kSequence,
          {field(AsBytes(name)), field(AsBytes(std::to_string(number))), field({&flags, 1}),
           field(AsBytes(absl::StrJoin(times, " "))),
           field(saved.public_key != nullptr ? saved.public_key->bytes : Bytes()),
           field(private_key), field(AsBytes(saved.creation)), field(AsBytes(saved.certificate))});
      contents.insert(contents.end(), record.begin(), record.end());
    }
  }
  return contents;
}

absl::StatusOr<SecretBytes> EncryptBackup(Bytes contents, const Passphrase& passphrase) {
  if (kHeaderBytes + contents.size() + kTagBytes > kMaxBackupBytes) {
    return absl::OutOfRangeError("the backup would pass its limit of 256 MiB");
  }
  SIGMILL_RETURN_IF_ERROR(passphrase.ForNewFiles().status());  // which confirms a command's
  SecretBytes file(kHeaderBytes + contents.size() + kTagBytes);
  std::ranges::copy(kFirstLine, file.begin());
  std::ranges::copy(contents, &file[kHeaderBytes]);
  if (RAND_bytes(&file[kFirstLine.size()], kBackupSaltBytes + kNonceBytes) != 1 ||
      !Crypt(file, passphrase, true)) {
    return absl::InternalError("OpenSSL could not encrypt the backup");
  }
  return file;
}

absl::StatusOr<SavedKeys> OpenBackup(Bytes file, const Passphrase& passphrase) {
  const std::string_view text = AsText(file);
  if (!text.starts_with(kFirstLine)) {
    return Invalid(text.starts_with("sigmill-backup 1\r")
                       ? "it was copied as text, which has changed its bytes"
                   : text.starts_with(kName)
                       ? "its format is not known; a newer Sigmill may have written it"
                       : "it is not what `key backup` writes");
  }
  if (file.size() < kHeaderBytes + kTagBytes) return Invalid("it is cut short");
  if (passphrase.empty()) {
    return absl::UnauthenticatedError(
        "it is encrypted; give its passphrase with --passphrase-file or SIGMILL_PASSPHRASE");
  }
  SecretBytes plain(file.begin(), file.end());
  if (!Crypt(plain, passphrase, false)) {
    return absl::PermissionDeniedError(
        Invalid("the passphrase is wrong, or the file was changed or cut short. If it has a "
                "passphrase of its own, give --source-passphrase-file")
            .message());
  }
  SavedKeys keys;
  for (Bytes rest = Bytes(plain).first(plain.size() - kTagBytes).subspan(kHeaderBytes);
       !rest.empty();) {
    SIGMILL_RETURN_IF_ERROR(TakeRecord(rest, keys));
  }
  return keys;
}

}  // namespace sigmill::keys
