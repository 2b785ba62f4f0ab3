// Signing and verifying, with the parameters of OpenSSL's own ML-DSA. OpenSSL has three families of
// calls for that, and here all of them take the message itself, whole or in parts.
#include <vector>

#include "keys/formats/key_parts.h"
#include "mldsa/shake.h"
#include "sdk/openssl/provider.h"

namespace sigmill::provider {
namespace {

// Those that OpenSSL 3.4 added.
enum : uint8_t {
  kQueryKeyTypes = 26,
  kSignMessageInit,
  kSignMessageUpdate,
  kSignMessageFinal,
  kVerifyMessageInit,
  kVerifyMessageUpdate,
  kVerifyMessageFinal
};

const OSSL_PARAM kSettable[] = {OSSL_PARAM_octet_string("context-string", nullptr, 0),
                                OSSL_PARAM_int("deterministic", nullptr),
                                OSSL_PARAM_int("mu", nullptr),
                                OSSL_PARAM_int("message-encoding", nullptr),
                                OSSL_PARAM_octet_string("signature", nullptr, 0),
                                OSSL_PARAM_END};

std::optional<bool> FlagIn(const OSSL_PARAM* parameters, const char* name) {
  const OSSL_PARAM* const found = OSSL_PARAM_locate_const(parameters, name);
  if (found == nullptr) return std::nullopt;
  int flag = 0;
  Require(OSSL_PARAM_get_int(found, &flag) == 1, "a parameter is not a number");
  return flag != 0;
}

// A caller that names one passes a digest, which would be signed as if it were the message.
void RequireNoDigest(const char* digest) {
  Require(digest == nullptr || *digest == 0, "ML-DSA takes the message itself; name no digest");
}

class Operation {
 public:
  Operation(Provider& owner, Algorithm set) : provider(owner), algorithm(set) {}

  // Without a key, it starts again with the last one.
  void Begin(const KeyData* key, bool signing, const OSSL_PARAM* parameters) {
    if (key != nullptr) material_ = key->material;
    Require(material_ != nullptr && material_->algorithm() == algorithm,
            "there is no key of this parameter set");
    if (signing && material_->signer == nullptr) {
      throw capi::Failure(SIGMILL_KEY_UNUSABLE, "a public key cannot sign");
    }
    signing_ = signing;
    takes_mu_ = false;
    frames_ = true;
    Restart();
    Set(parameters);
  }

  void Set(const OSSL_PARAM* parameters) {
    if (OctetsIn(parameters, "test-entropy")) {
      throw capi::Failure(SIGMILL_UNSUPPORTED, "test-entropy is for OpenSSL's own provider");
    }
    const char* digest = nullptr;
    if (const OSSL_PARAM* const named =
            OSSL_PARAM_locate_const(parameters, OSSL_SIGNATURE_PARAM_DIGEST)) {
      Require(OSSL_PARAM_get_utf8_string_ptr(named, &digest) == 1, "a digest's name is no text");
    }
    RequireNoDigest(digest);
    const std::optional<Bytes> context = OctetsIn(parameters, "context-string");
    const std::optional<bool> takes_mu = FlagIn(parameters, "mu");
    const std::optional<bool> frames = FlagIn(parameters, "message-encoding");
    Require((!context && !takes_mu && !frames) || (!stream_ && !unframed_ && mu_.empty()),
            "context-string, mu and message-encoding must be set before the message");
    frames_ = frames.value_or(frames_);
    Require(!context || context->size() <= kMaxContextBytes, "a context has at most 255 bytes");
    if (context) context_.assign(context->begin(), context->end());
    takes_mu_ = takes_mu.value_or(takes_mu_);
    deterministic_ = FlagIn(parameters, "deterministic").value_or(deterministic_);
    if (const auto given = OctetsIn(parameters, "signature")) {
      signature.assign(given->begin(), given->end());
    }
  }

  void Restart() {
    stream_.reset();
    unframed_.reset();
    mu_.clear();
  }

  void Update(Bytes part) {
    if (takes_mu_) return void(mu_.insert(mu_.end(), part.begin(), part.end()));
    if (!frames_) {
      if (!unframed_)
        unframed_.emplace().Absorb(HashPublicKey(capi::FromC(material().info->public_key)));
      return void(unframed_->Absorb(part));
    }
    if (!stream_) stream_.emplace(key(), signing_, context_);
    stream_->Update(part);
  }

  void Sign(MutableBytes out) {
    Require(out.size() >= SignatureBytes(algorithm), "there is no room for the signature");
    const unsigned flags = deterministic_ ? SIGMILL_DETERMINISTIC : 0;
    const sigmill_message mu = Finish();
    sigmill_signature made;
    capi::Check(!stream_ ? sigmill_sign(key().get(), &mu, flags, &made)
                         : sigmill_sign_finish(stream_->get(), flags, &made));
    if (made.size != SignatureBytes(algorithm)) {
      throw capi::Failure(SIGMILL_KEY_UNUSABLE, "the key has been replaced since it was loaded");
    }
    std::copy_n(made.bytes, made.size, out.data());
  }

  bool Verify(sigmill_bytes claimed) {
    const sigmill_message mu = Finish();
    const sigmill_status status = !stream_ ? sigmill_verify(key().get(), &mu, claimed)
                                           : sigmill_verify_finish(stream_->get(), claimed);
    if (status != SIGMILL_INVALID_SIGNATURE) capi::Check(status);
    return status == SIGMILL_OK;
  }

  Provider& provider;
  const Algorithm algorithm;
  std::vector<uint8_t> signature;  // for VerifyMessageFinal

 private:
  [[nodiscard]] const KeyMaterial& material() const {
    Require(material_ != nullptr, "the operation has not been initialised");
    return *material_;
  }

  [[nodiscard]] const capi::SharedKey& key() const {
    return signing_ ? material().signer : material().verifier;
  }

  // There may have been no part at all.
  sigmill_message Finish() {
    Update({});
    if (unframed_) {
      const WideSeed mu = Shake256(*unframed_).Squeeze<kWideSeedBytes>();
      mu_.assign(mu.begin(), mu.end());
      return {capi::ToC(mu_), {}, "mu"};
    }
    return {capi::ToC(mu_), capi::ToC(context_), "mu"};
  }

  std::shared_ptr<const KeyMaterial> material_;
  bool signing_ = false;
  bool deterministic_ = false;
  bool takes_mu_ = false;
  bool frames_ = true;  // or else the caller has put the domain and the context before the message
  std::vector<uint8_t> context_;
  std::optional<capi::OwnedStream> stream_;
  std::optional<Shake256> unframed_;
  std::vector<uint8_t> mu_;
};

auto With(void* context, auto body) {
  Operation& operation = *static_cast<Operation*>(context);
  return operation.provider.Guarded([&] { return body(operation); });
}

template <Algorithm Set>
void* NewOperation(void* provider, const char* /*properties*/) {
  return new (std::nothrow) Operation(*static_cast<Provider*>(provider), Set);
}

void FreeOperation(void* context) { delete static_cast<Operation*>(context); }

void* DuplicateOperation(void* context) {
  return With(context, [](const Operation& operation) { return new Operation(operation); });
}

template <bool Signing>
int DigestInit(void* context, const char* digest, void* key, const OSSL_PARAM* parameters) {
  return With(context, [&](Operation& operation) {
    RequireNoDigest(digest);
    operation.Begin(static_cast<const KeyData*>(key), Signing, parameters);
  });
}

template <bool Signing>
int Init(void* context, void* key, const OSSL_PARAM* parameters) {
  return DigestInit<Signing>(context, nullptr, key, parameters);
}

int Update(void* context, const uint8_t* part, size_t size) {
  return With(context, [&](Operation& operation) { operation.Update({part, size}); });
}

// Without a place for the signature, these two only tell its size.
int SignFinal(void* context, uint8_t* signature, size_t* size, size_t room) {
  return With(context, [&](Operation& operation) {
    if (signature != nullptr) operation.Sign({signature, room});
    *size = SignatureBytes(operation.algorithm);
  });
}

int TakeWhole(void* context, const uint8_t* message, size_t size) {
  static_cast<Operation*>(context)->Restart();
  return Update(context, message, size);
}

int SignWhole(void* context, uint8_t* signature, size_t* size, size_t room, const uint8_t* message,
              size_t message_size) {
  if (signature == nullptr) return SignFinal(context, signature, size, room);
  const bool made =
      TakeWhole(context, message, message_size) && SignFinal(context, signature, size, room);
  static_cast<Operation*>(context)->Restart();
  return made;
}

int VerifyFinal(void* context, const uint8_t* signature, size_t size) {
  return With(context, [&](Operation& operation) { return operation.Verify({signature, size}); });
}

int VerifyMessageFinal(void* context) {
  const std::vector<uint8_t>& signature = static_cast<Operation*>(context)->signature;
  return VerifyFinal(context, signature.data(), signature.size());
}

int VerifyWhole(void* context, const uint8_t* signature, size_t size, const uint8_t* message,
                size_t message_size) {
  const bool valid =
      TakeWhole(context, message, message_size) && VerifyFinal(context, signature, size);
  static_cast<Operation*>(context)->Restart();
  return valid;
}

int SetParameters(void* context, const OSSL_PARAM* parameters) {
  return With(context, [&](Operation& operation) { operation.Set(parameters); });
}

const OSSL_PARAM* Settable(void* /*context*/, void* /*provider*/) { return kSettable; }

int GetParameters(void* context, OSSL_PARAM* asked) {
  return With(context, [&](const Operation& operation) {
    const auto der = keys::AlgorithmIdentifier(operation.algorithm);
    SetParameter(asked, OSSL_SIGNATURE_PARAM_ALGORITHM_ID, OSSL_PARAM_set_octet_string, der.data(),
                 der.size());
  });
}

const OSSL_PARAM* Gettable(void* /*context*/, void* /*provider*/) {
  static const OSSL_PARAM all[] = {
      OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, nullptr, 0), OSSL_PARAM_END};
  return all;
}

template <Algorithm Set>
const char** KeyTypes() {
  static const char* names[] = {Name(Set).data(), nullptr};
  return names;
}

// clang-format off
template <Algorithm Set>
const OSSL_DISPATCH kSignatureFunctions[] = {
    Entry<OSSL_FUNC_signature_newctx_fn>(OSSL_FUNC_SIGNATURE_NEWCTX, NewOperation<Set>),
    Entry<OSSL_FUNC_signature_freectx_fn>(OSSL_FUNC_SIGNATURE_FREECTX, FreeOperation),
    Entry<OSSL_FUNC_signature_dupctx_fn>(OSSL_FUNC_SIGNATURE_DUPCTX, DuplicateOperation),
    Entry<OSSL_FUNC_signature_set_ctx_params_fn>(OSSL_FUNC_SIGNATURE_SET_CTX_PARAMS, SetParameters),
    Entry<OSSL_FUNC_signature_settable_ctx_params_fn>(OSSL_FUNC_SIGNATURE_SETTABLE_CTX_PARAMS, Settable),
    Entry<OSSL_FUNC_signature_get_ctx_params_fn>(OSSL_FUNC_SIGNATURE_GET_CTX_PARAMS, GetParameters),
    Entry<OSSL_FUNC_signature_gettable_ctx_params_fn>(OSSL_FUNC_SIGNATURE_GETTABLE_CTX_PARAMS, Gettable),
    Entry(kQueryKeyTypes, KeyTypes<Set>),

    Entry<OSSL_FUNC_signature_sign_init_fn>(OSSL_FUNC_SIGNATURE_SIGN_INIT, Init<true>),
    Entry<OSSL_FUNC_signature_sign_fn>(OSSL_FUNC_SIGNATURE_SIGN, SignWhole),
    Entry<OSSL_FUNC_signature_verify_init_fn>(OSSL_FUNC_SIGNATURE_VERIFY_INIT, Init<false>),
    Entry<OSSL_FUNC_signature_verify_fn>(OSSL_FUNC_SIGNATURE_VERIFY, VerifyWhole),

    Entry<OSSL_FUNC_signature_digest_sign_init_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_INIT, DigestInit<true>),
    Entry<OSSL_FUNC_signature_digest_sign_update_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_UPDATE, Update),
    Entry<OSSL_FUNC_signature_digest_sign_final_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_FINAL, SignFinal),
    Entry<OSSL_FUNC_signature_digest_sign_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN, SignWhole),
    Entry<OSSL_FUNC_signature_digest_verify_init_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_INIT, DigestInit<false>),
    Entry<OSSL_FUNC_signature_digest_verify_update_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_UPDATE, Update),
    Entry<OSSL_FUNC_signature_digest_verify_final_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_FINAL, VerifyFinal),
    Entry<OSSL_FUNC_signature_digest_verify_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY, VerifyWhole),

    Entry(kSignMessageInit, Init<true>),
    Entry(kSignMessageUpdate, Update),
    Entry(kSignMessageFinal, SignFinal),
    Entry(kVerifyMessageInit, Init<false>),
    Entry(kVerifyMessageUpdate, Update),
    Entry(kVerifyMessageFinal, VerifyMessageFinal),
    {}};
// clang-format on

}  // namespace

const OSSL_DISPATCH* Signature(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return &kSignatureFunctions<P::kAlgorithm>[0]; });
}

}  // namespace sigmill::provider
