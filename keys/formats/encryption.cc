#include "keys/formats/encryption.h"

#include <openssl/err.h>
#include <openssl/pkcs12.h>

#include <climits>
#include <optional>

#include "base/status.h"
#include "base/text.h"
#include "keys/formats/der.h"

namespace sigmill::keys {
namespace {

auto DecodeEncrypted(Bytes der) {
  auto info = DecodeAll<X509_SIG, X509_SIG_free>(der, d2i_X509_SIG);
  ERR_clear_error();
  return info;
}

Bytes BytesOf(const ASN1_STRING* string) {
  return {ASN1_STRING_get0_data(string), static_cast<size_t>(ASN1_STRING_length(string))};
}

// The scheme that Encrypt writes. OpenSSL would derive its key anew for each file.
struct OwnScheme {
  static std::optional<OwnScheme> Of(const X509_ALGOR& scheme) {
    const auto is = [](const X509_ALGOR* algorithm, int nid) {
      return algorithm != nullptr && OBJ_obj2nid(algorithm->algorithm) == nid;
    };
    if (!is(&scheme, NID_pbes2)) return std::nullopt;
    const Owned<PBE2PARAM, PBE2PARAM_free> parts(static_cast<PBE2PARAM*>(
        ASN1_TYPE_unpack_sequence(ASN1_ITEM_rptr(PBE2PARAM), scheme.parameter)));
    if (!parts || !is(parts->keyfunc, NID_id_pbkdf2) || !is(parts->encryption, NID_aes_256_cbc)) {
      return std::nullopt;
    }
    const Owned<PBKDF2PARAM, PBKDF2PARAM_free> kdf(static_cast<PBKDF2PARAM*>(
        ASN1_TYPE_unpack_sequence(ASN1_ITEM_rptr(PBKDF2PARAM), parts->keyfunc->parameter)));
    OwnScheme own;
    int64_t iterations = 0;
    if (!kdf || !is(kdf->prf, NID_hmacWithSHA256) || kdf->keylength != nullptr ||
        kdf->salt->type != V_ASN1_OCTET_STRING || parts->encryption->parameter == nullptr ||
        ASN1_TYPE_get_octetstring(parts->encryption->parameter, own.iv.data(), kIvBytes) !=
            kIvBytes ||
        ASN1_INTEGER_get_int64(&iterations, kdf->iter) != 1 || iterations < 1 ||
        iterations > INT_MAX) {
      return std::nullopt;
    }
    own.derivation = {std::string(AsText(BytesOf(kdf->salt->value.octet_string))),
                      static_cast<int>(iterations)};
    return own;
  }

  // Empty if it fails.
  [[nodiscard]] SecretBytes Crypt(const Passphrase& passphrase, Bytes in, bool encrypt) const {
    const Passphrase::DerivedKey* const key = passphrase.Derive(derivation);
    const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher(EVP_CIPHER_CTX_new());
    SecretBytes out(in.size() + 2 * size_t{kIvBytes});
    int most = 0;
    int rest = 0;
    const bool done =
        key != nullptr &&
        EVP_CipherInit(cipher.get(), EVP_aes_256_cbc(), key->data(), iv.data(), encrypt) == 1 &&
        EVP_CipherUpdate(cipher.get(), out.data(), &most, in.data(), static_cast<int>(in.size())) ==
            1 &&
        EVP_CipherFinal(cipher.get(), &out[most], &rest) == 1;
    out.resize(done ? most + rest : 0);
    return out;
  }

  static constexpr int kIvBytes = 16;
  Passphrase::Derivation derivation;
  std::array<uint8_t, kIvBytes> iv = {};
};

SecretBytes DecryptAny(const X509_ALGOR* scheme, const Passphrase& passphrase, Bytes in) {
  const std::string_view text = AsText(passphrase.text());
  uint8_t* out = nullptr;
  int size = 0;
  if (PKCS12_pbe_crypt(scheme, text.data(), static_cast<int>(text.size()), in.data(),
                       static_cast<int>(in.size()), &out, &size, 0) == nullptr) {
    return {};
  }
  SecretBytes result(out, out + size);
  OPENSSL_clear_free(out, size);
  return result;
}

}  // namespace

bool IsEncrypted(Bytes der) { return DecodeEncrypted(der) != nullptr; }

absl::StatusOr<SecretBytes> Encrypt(Bytes private_key_info, const Passphrase& passphrase) {
  SIGMILL_ASSIGN_OR_RETURN(Passphrase::Derivation how, passphrase.ForNewFiles());
  const Owned<X509_ALGOR, X509_ALGOR_free> scheme(PKCS5_pbe2_set_iv(
      EVP_aes_256_cbc(), how.iterations, reinterpret_cast<uint8_t*>(how.salt.data()),
      static_cast<int>(how.salt.size()), nullptr, NID_hmacWithSHA256));
  const auto own = scheme != nullptr ? OwnScheme::Of(*scheme) : std::nullopt;
  const SecretBytes sealed = own ? own->Crypt(passphrase, private_key_info, true) : SecretBytes();
  if (sealed.empty()) return absl::InternalError("OpenSSL could not encrypt the key");
  return Element(kSequence,
                 {EncodeAll(scheme.get(), i2d_X509_ALGOR), Element(kOctetString, {sealed})});
}

absl::StatusOr<SecretBytes> Decrypt(Bytes der, const Passphrase& passphrase) {
  if (passphrase.empty()) {
    return absl::UnauthenticatedError(
        "it is encrypted; give its passphrase with --passphrase-file or SIGMILL_PASSPHRASE");
  }
  const X509_ALGOR* scheme = nullptr;
  const ASN1_OCTET_STRING* sealed = nullptr;
  const auto info = DecodeEncrypted(der);
  if (info == nullptr) return Invalid("it is not an encrypted PKCS#8 key");
  X509_SIG_get0(info.get(), &scheme, &sealed);
  const std::optional<OwnScheme> own = OwnScheme::Of(*scheme);
  SecretBytes plain = own ? own->Crypt(passphrase, BytesOf(sealed), false)
                          : DecryptAny(scheme, passphrase, BytesOf(sealed));
  Bytes rest = plain;  // one wrong passphrase in 256 gives good padding
  if (!TakeElement(rest, kSequence) || !rest.empty()) {
    return absl::PermissionDeniedError(
        Invalid("the passphrase is wrong, or the key is damaged or has an obsolete cipher. A "
                "line ending counts in SIGMILL_PASSPHRASE, but not in a file")
            .message());
  }
  if (own) passphrase.NoteOpened(own->derivation);
  return plain;
}

}  // namespace sigmill::keys
