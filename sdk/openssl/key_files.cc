// Files that refer to a key, for programs that can open only a file. Such a file is a PEM block of
// its own label, which holds the key's URI as a UTF8String.
#include <openssl/core_object.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <syslog.h>

#include "base/openssl.h"
#include "keys/formats/key_parts.h"
#include "sdk/openssl/provider.h"

namespace sigmill::provider {
namespace {

// Not PRIVATE KEY, so that nobody takes the file for a copy of the key.
constexpr char kLabel[] = "SIGMILL KEY REFERENCE";

struct Coder {
  Provider& provider;
  std::string cipher = {};
};

void* NewCoder(void* provider) {
  return new (std::nothrow) Coder{*static_cast<Provider*>(provider)};
}
void FreeCoder(void* coder) { delete static_cast<Coder*>(coder); }

int EncodesSelection(void* /*provider*/, int selection) {
  return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}
int DecodesSelection(void* provider, int selection) {
  return selection == 0 || EncodesSelection(provider, selection) != 0;
}

const OSSL_PARAM* EncoderSettable(void* /*provider*/) {
  static const OSSL_PARAM all[] = {OSSL_PARAM_utf8_string(OSSL_ENCODER_PARAM_CIPHER, nullptr, 0),
                                   OSSL_PARAM_END};
  return all;
}

int SetEncoderParameters(void* context, const OSSL_PARAM* parameters) {
  Coder& coder = *static_cast<Coder*>(context);
  const OSSL_PARAM* const found = OSSL_PARAM_locate_const(parameters, OSSL_ENCODER_PARAM_CIPHER);
  const char* name = nullptr;
  if (found == nullptr) return 1;
  if (OSSL_PARAM_get_utf8_string_ptr(found, &name) == 0) return 0;
  return coder.provider.Guarded([&] { coder.cipher = name != nullptr ? name : ""; });
}

SecretBytes Encrypted(Bytes der, const std::string& cipher_name, OSSL_PASSPHRASE_CALLBACK* ask,
                      void* argument) {
  Secret<std::array<char, 1024>> passphrase{};
  size_t size = 0;
  Require(ask(passphrase.data(), passphrase.size(), &size, nullptr, argument) == 1,
          "there is no passphrase");
  const uint8_t* next = der.data();
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> plain(
      d2i_PKCS8_PRIV_KEY_INFO(nullptr, &next, static_cast<int>(der.size())));
  const Owned<EVP_CIPHER, EVP_CIPHER_free> cipher(
      EVP_CIPHER_fetch(nullptr, cipher_name.c_str(), nullptr));
  Require(plain != nullptr && cipher != nullptr, "the cipher is not known");
  const Owned<X509_SIG, X509_SIG_free> sealed(PKCS8_encrypt(
      -1, cipher.get(), passphrase.data(), static_cast<int>(size), nullptr, 0, 0, plain.get()));
  Require(sealed != nullptr, "that cipher cannot encrypt a key");
  SecretBytes bytes(i2d_X509_SIG(sealed.get(), nullptr));
  uint8_t* out = bytes.data();
  i2d_X509_SIG(sealed.get(), &out);
  return bytes;
}

// OpenSSL tries no other encoder for a key of ours, so this must write one from memory as well.
int Encode(void* context, OSSL_CORE_BIO* out, const void* key, const OSSL_PARAM* /*abstract*/,
           int /*selection*/, OSSL_PASSPHRASE_CALLBACK* ask, void* argument) {
  const Coder& coder = *static_cast<Coder*>(context);
  return coder.provider.Guarded([&] {
    const KeyMaterial* const material =
        key != nullptr ? static_cast<const KeyData*>(key)->material.get() : nullptr;
    Require(material != nullptr && material->signer != nullptr, "this is not a private key");
    const char* label = kLabel;
    SecretBytes der = keys::Element(keys::kUtf8String, {AsBytes(material->uri)});
    if (material->uri.empty()) {
      label = coder.cipher.empty() ? PEM_STRING_PKCS8INF : PEM_STRING_PKCS8;
      der = keys::PrivateKeyDer(material->algorithm(), capi::FromC(material->info->seed),
                                capi::FromC(material->info->private_key));
      if (!coder.cipher.empty()) der = Encrypted(der, coder.cipher, ask, argument);
    }
    const Owned<BIO, BIO_free_all> pem(BIO_new(BIO_s_secmem()));
    Require(PEM_write_bio(pem.get(), label, "", der.data(), static_cast<int>(der.size())) > 0,
            "cannot write PEM");
    char* text = nullptr;
    const size_t size = BIO_get_mem_data(pem.get(), &text);
    size_t written = 0;
    return static_cast<int>(coder.provider.write(out, text, size, &written) == 1 &&
                            written == size);
  });
}

// A decoder returns 1 for what is not its own. This one reads one block and no more, as OpenSSL's
// does, since the next search starts where the last decoder has stopped.
int DecodePem(void* context, OSSL_CORE_BIO* in, int /*selection*/, OSSL_CALLBACK* callback,
              void* argument, OSSL_PASSPHRASE_CALLBACK* /*ask*/, void* /*ask_argument*/) {
  const Provider& provider = static_cast<Coder*>(context)->provider;
  return provider.Guarded([&] {
    std::string block;
    Secret<std::array<char, 256>> line{};  // it may be of someone's private key
    while (block.size() < 1024 && provider.read_line(in, line.data(), line.size()) > 0) {
      const std::string_view text = line.data();
      if (!block.empty() || text.find(kLabel) != std::string_view::npos) block += text;
      if (text.starts_with("-----END ")) break;
    }
    if (block.empty()) return 1;
    uint8_t* der = nullptr;
    long size = 0;  // NOLINT(google-runtime-int)
    ERR_set_mark();
    PEM_bytes_read_bio(&der, &size, nullptr, kLabel, ReadFrom(AsBytes(block)).get(), nullptr,
                       nullptr);
    ERR_pop_to_mark();
    if (der == nullptr) return 1;
    const OSSL_PARAM object[] = {Octets(OSSL_OBJECT_PARAM_DATA, {der, static_cast<size_t>(size)}),
                                 Text(OSSL_OBJECT_PARAM_DATA_STRUCTURE, "sigmill"), OSSL_PARAM_END};
    const int passed = callback(object, argument);
    OPENSSL_free(der);
    return passed;
  });
}

// OpenSSL cannot take a key of another parameter set than the decoder is named for.
template <Algorithm Set>
int DecodeReference(void* context, OSSL_CORE_BIO* in, int /*selection*/, OSSL_CALLBACK* callback,
                    void* argument, OSSL_PASSPHRASE_CALLBACK* /*ask*/, void* /*ask_argument*/) {
  Provider& provider = static_cast<Coder*>(context)->provider;
  return provider.Guarded([&] {
    Secret<std::array<uint8_t, 256>> bytes{};
    size_t size = 0;
    provider.read(in, bytes.data(), bytes.size(), &size);
    const std::string_view der = AsText(bytes).substr(0, size);
    const std::string_view uri = der.substr(std::min(der.find("sigmill:"), size));
    if (uri.empty() || AsText(keys::Element(keys::kUtf8String, {AsBytes(uri)})) != der) return 1;
    try {
      const auto material = KeyMaterial::Open(provider, uri);
      return material->algorithm() == Set ? PassKey({provider, Set, material}, callback, argument)
                                          : 1;
    } catch (const capi::Failure& failure) {
      syslog(LOG_WARNING, "sigmill: %s", failure.what());  // OpenSSL drops a decoder's errors
      throw;
    }
  });
}

const OSSL_DISPATCH kEncoderFunctions[] = {
    Entry<OSSL_FUNC_encoder_newctx_fn>(OSSL_FUNC_ENCODER_NEWCTX, NewCoder),
    Entry<OSSL_FUNC_encoder_freectx_fn>(OSSL_FUNC_ENCODER_FREECTX, FreeCoder),
    Entry<OSSL_FUNC_encoder_does_selection_fn>(OSSL_FUNC_ENCODER_DOES_SELECTION, EncodesSelection),
    Entry<OSSL_FUNC_encoder_settable_ctx_params_fn>(OSSL_FUNC_ENCODER_SETTABLE_CTX_PARAMS,
                                                    EncoderSettable),
    Entry<OSSL_FUNC_encoder_set_ctx_params_fn>(OSSL_FUNC_ENCODER_SET_CTX_PARAMS,
                                               SetEncoderParameters),
    Entry<OSSL_FUNC_encoder_encode_fn>(OSSL_FUNC_ENCODER_ENCODE, Encode),
    {}};

template <OSSL_FUNC_decoder_decode_fn* Decode>
const OSSL_DISPATCH kDecoderFunctions[] = {
    Entry<OSSL_FUNC_decoder_newctx_fn>(OSSL_FUNC_DECODER_NEWCTX, NewCoder),
    Entry<OSSL_FUNC_decoder_freectx_fn>(OSSL_FUNC_DECODER_FREECTX, FreeCoder),
    Entry<OSSL_FUNC_decoder_does_selection_fn>(OSSL_FUNC_DECODER_DOES_SELECTION, DecodesSelection),
    Entry<OSSL_FUNC_decoder_decode_fn>(OSSL_FUNC_DECODER_DECODE, Decode),
    {}};

}  // namespace

const OSSL_DISPATCH* PemEncoder(Algorithm /*algorithm*/) { return kEncoderFunctions; }
const OSSL_DISPATCH* PemDecoder() { return kDecoderFunctions<DecodePem>; }
const OSSL_DISPATCH* ReferenceDecoder(Algorithm algorithm) {
  return WithParams(
      algorithm, []<class P>(P) { return &kDecoderFunctions<DecodeReference<P::kAlgorithm>>[0]; });
}

}  // namespace sigmill::provider
