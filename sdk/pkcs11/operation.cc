#include "sdk/pkcs11/operation.h"

namespace sigmill::pkcs11 {
namespace {

// Null if it is none of them.
const PreHash* HashOf(CK_MECHANISM_TYPE type, CK_MECHANISM_TYPE HashMechanism::* column) {
  const auto* const found = std::ranges::find(kHashMechanisms, type, column);
  return found != std::end(kHashMechanisms) ? PreHashNamed(found->name) : nullptr;
}

}  // namespace

Operation::Operation(const CK_MECHANISM& mechanism, SharedObject key, bool signing)
    : key_(std::move(key)), hash_(HashOf(mechanism.mechanism, &HashMechanism::in_token)) {
  Require(
      hash_ != nullptr || mechanism.mechanism == kCkmMlDsa || mechanism.mechanism == kCkmHashMlDsa,
      CKR_MECHANISM_INVALID);
  Require(key_->kind == CKO_PRIVATE_KEY || key_->kind == CKO_PUBLIC_KEY, CKR_KEY_HANDLE_INVALID);
  Require(key_->kind == (signing ? CKO_PRIVATE_KEY : CKO_PUBLIC_KEY),
          CKR_KEY_FUNCTION_NOT_PERMITTED);
  if (hash_ != nullptr) hasher_.emplace(*hash_);
  ReadParameter(mechanism);
  if (hash_ == nullptr) pure_.emplace(key_->key, signing, context_);
}

void Operation::ReadParameter(const CK_MECHANISM& mechanism) {
  const bool names_hash = mechanism.mechanism == kCkmHashMlDsa;
  if (mechanism.ulParameterLen == 0 && !names_hash) return;
  HashSignAdditionalContext given = {};
  Require(mechanism.pParameter != nullptr &&
              mechanism.ulParameterLen == (names_hash ? sizeof given : sizeof given.rest),
          CKR_MECHANISM_PARAM_INVALID);
  std::memcpy(&given, mechanism.pParameter, mechanism.ulParameterLen);
  if (names_hash) hash_ = HashOf(given.hash, &HashMechanism::digest);
  const auto& [hedge, context, size] = given.rest;
  Require(hedge <= kCkhDeterministicRequired && size <= kMaxContextBytes &&
              (context != nullptr || size == 0) && (hash_ != nullptr || !names_hash),
          CKR_MECHANISM_PARAM_INVALID);
  context_.assign(context, context + size);
  deterministic_ = hedge == kCkhDeterministicRequired;
}

void Operation::TakeWhole(Bytes data) {
  Require(!in_parts_, CKR_OPERATION_ACTIVE);
  if (pure_ || hasher_) return TakePart(data);
  Require(data.size() == hash_->digest_bytes, CKR_DATA_LEN_RANGE);
  digest_.assign(data.begin(), data.end());
}

void Operation::TakePart(Bytes part) {
  Require(pure_ || hasher_, CKR_FUNCTION_NOT_SUPPORTED);  // CKM_HASH_ML_DSA has one part only
  in_parts_ = true;
  pure_ ? pure_->Update(part) : hasher_->Update(part);
}

sigmill_message Operation::PreHashed() {
  if (hasher_) {
    digest_.resize(hash_->digest_bytes);
    Require(hasher_->Finish(digest_.data()).ok(), CKR_FUNCTION_FAILED);
  }
  Require(!digest_.empty(), CKR_FUNCTION_NOT_SUPPORTED);
  return {capi::ToC(digest_), capi::ToC(context_), hash_->name.data()};
}

void Operation::Sign(uint8_t* signature) {
  const unsigned flags = deterministic_ ? SIGMILL_DETERMINISTIC : 0;
  sigmill_signature made;
  if (pure_) {
    capi::Check(sigmill_sign_finish(pure_->get(), flags, &made));
  } else {
    const sigmill_message message = PreHashed();
    capi::Check(sigmill_sign(key_->key.get(), &message, flags, &made));
  }
  Require(made.size == signature_bytes(), CKR_FUNCTION_REJECTED);
  std::copy_n(made.bytes, made.size, signature);
}

void Operation::Verify(Bytes signature) {
  Require(signature.size() == signature_bytes(), CKR_SIGNATURE_LEN_RANGE);
  if (pure_) return capi::Check(sigmill_verify_finish(pure_->get(), capi::ToC(signature)));
  const sigmill_message message = PreHashed();
  capi::Check(sigmill_verify(key_->key.get(), &message, capi::ToC(signature)));
}

}  // namespace sigmill::pkcs11
