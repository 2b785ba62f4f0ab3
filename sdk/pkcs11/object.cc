#include "sdk/pkcs11/object.h"

#include <openssl/err.h>
#include <openssl/x509.h>

#include "base/openssl.h"

namespace sigmill::pkcs11 {
namespace {

Bytes ValueOf(const CK_ATTRIBUTE& attribute) {
  return Given(static_cast<const uint8_t*>(attribute.pValue), attribute.ulValueLen);
}

}  // namespace

std::optional<Bytes> Find(Template attributes, CK_ATTRIBUTE_TYPE type) {
  const auto found = std::ranges::find(attributes, type, &CK_ATTRIBUTE::type);
  return found != attributes.end() ? std::optional(ValueOf(*found)) : std::nullopt;
}

Object::Object(CK_OBJECT_CLASS object_class, const Identity& identity, Bytes public_der)
    : kind(object_class), algorithm(identity.algorithm), session(identity.session) {
  SetNumber(CKA_CLASS, kind);
  attributes_[CKA_LABEL] = identity.label;
  attributes_[CKA_ID] = identity.id;
  attributes_[kCkaUniqueId] = identity.unique + "/" + std::to_string(kind);
  Set(CKA_PUBLIC_KEY_INFO, public_der);
  for (const auto empty : {CKA_START_DATE, CKA_END_DATE, CKA_SUBJECT}) Set(empty, {});
  SetFlags({CKA_TOKEN}, session == CK_INVALID_HANDLE);
  SetFlags({CKA_DESTROYABLE}, session != CK_INVALID_HANDLE);
  SetFlags({CKA_PRIVATE}, kind == CKO_PRIVATE_KEY || identity.is_private);
  SetFlags({CKA_MODIFIABLE, CKA_COPYABLE}, false);
}

void Object::AddKeyAttributes(bool generated) {
  SetNumber(CKA_KEY_TYPE, kCkkMlDsa);
  SetNumber(kCkaParameterSet, static_cast<CK_ULONG>(algorithm) + 1);
  SetNumber(CKA_KEY_GEN_MECHANISM, generated ? kCkmMlDsaKeyPairGen : CK_UNAVAILABLE_INFORMATION);
  SetFlags({CKA_LOCAL}, generated);
  SetFlags({CKA_DERIVE}, false);
  std::vector<CK_MECHANISM_TYPE> allowed = {kCkmMlDsa, kCkmHashMlDsa};
  for (const HashMechanism& hash : kHashMechanisms) allowed.push_back(hash.in_token);
  Set(CKA_ALLOWED_MECHANISMS,
      {reinterpret_cast<const uint8_t*>(allowed.data()), std::span(allowed).size_bytes()});
}

Object Object::PrivateKey(const Identity& identity, capi::SharedKey key, Bytes public_der) {
  Object object(CKO_PRIVATE_KEY, identity, public_der);
  object.AddKeyAttributes(identity.generated);
  object.SetFlags({CKA_SIGN, CKA_SENSITIVE}, true);
  object.SetFlags({CKA_DECRYPT, CKA_SIGN_RECOVER, CKA_UNWRAP, kCkaDecapsulate, CKA_EXTRACTABLE,
                   CKA_WRAP_WITH_TRUSTED, CKA_ALWAYS_AUTHENTICATE},
                  false);
  // A stored key's file may have been exported.
  object.SetFlags({CKA_ALWAYS_SENSITIVE, CKA_NEVER_EXTRACTABLE},
                  identity.session != CK_INVALID_HANDLE);
  object.key = std::move(key);
  return object;
}

Object Object::PublicKey(const Identity& identity, const sigmill_key_info& info) {
  Object object(CKO_PUBLIC_KEY, identity, capi::FromC(info.public_key_der));
  object.AddKeyAttributes(identity.generated);
  object.Set(CKA_VALUE, capi::FromC(info.public_key));
  object.SetFlags({CKA_VERIFY}, true);
  object.SetFlags({CKA_ENCRYPT, CKA_VERIFY_RECOVER, CKA_WRAP, kCkaEncapsulate, CKA_TRUSTED}, false);
  object.key = capi::ImportKey(identity.algorithm, {}, {}, capi::FromC(info.public_key));
  return object;
}

Object Object::Certificate(const Identity& identity, const sigmill_key_info& info) {
  Object object(CKO_CERTIFICATE, identity, capi::FromC(info.public_key_der));
  const Bytes der = capi::FromC(info.certificate);
  object.Set(CKA_VALUE, der);
  object.SetNumber(CKA_CERTIFICATE_TYPE, CKC_X_509);
  object.SetNumber(CKA_CERTIFICATE_CATEGORY, 1);  // of the token's user
  object.SetFlags({CKA_TRUSTED}, false);

  ERR_set_mark();  // the host may share this OpenSSL, and its queue of errors
  const uint8_t* next = der.data();
  const Owned<X509, X509_free> parsed(d2i_X509(nullptr, &next, static_cast<int>(der.size())));
  ERR_pop_to_mark();
  Require(parsed != nullptr, CKR_FUNCTION_FAILED);
  const auto set = [&](CK_ATTRIBUTE_TYPE type, const auto* field, auto encode) {
    std::vector<uint8_t> bytes(std::max(encode(field, nullptr), 0));
    uint8_t* out = bytes.data();
    encode(field, &out);
    object.Set(type, bytes);
  };
  set(CKA_SUBJECT, X509_get_subject_name(parsed.get()), i2d_X509_NAME);
  set(CKA_ISSUER, X509_get_issuer_name(parsed.get()), i2d_X509_NAME);
  set(CKA_SERIAL_NUMBER, X509_get0_serialNumber(parsed.get()), i2d_ASN1_INTEGER);
  return object;
}

Object Object::Profile() {
  Object object(kCkoProfile, {"", "", "profile"}, {});
  object.SetNumber(kCkaProfileId, kCkpBaselineProvider);
  return object;
}

void Object::SetNumber(CK_ATTRIBUTE_TYPE type, CK_ULONG number) {
  Set(type, {reinterpret_cast<const uint8_t*>(&number), sizeof number});
}

void Object::SetFlags(std::initializer_list<CK_ATTRIBUTE_TYPE> types, bool flag) {
  for (const CK_ATTRIBUTE_TYPE type : types) attributes_[type].assign(1, flag ? CK_TRUE : CK_FALSE);
}

bool Object::Matches(const CK_ATTRIBUTE& wanted) const {
  return Has(wanted.type) && attributes_.at(wanted.type) == AsText(ValueOf(wanted));
}

void Object::Read(Template wanted) const {
  CK_RV result = CKR_OK;
  for (CK_ATTRIBUTE& attribute : wanted) {
    const CK_ULONG room = std::exchange(attribute.ulValueLen, CK_UNAVAILABLE_INFORMATION);
    if (kind == CKO_PRIVATE_KEY && (attribute.type == CKA_VALUE || attribute.type == kCkaSeed)) {
      result = CKR_ATTRIBUTE_SENSITIVE;
    } else if (!Has(attribute.type)) {
      result = CKR_ATTRIBUTE_TYPE_INVALID;
    } else if (const std::string& bytes = attributes_.at(attribute.type);
               attribute.pValue != nullptr && room < bytes.size()) {
      result = CKR_BUFFER_TOO_SMALL;
    } else {
      attribute.ulValueLen = bytes.size();
      if (attribute.pValue != nullptr) bytes.copy(static_cast<char*>(attribute.pValue), room);
    }
  }
  Require(result == CKR_OK, result);
}

}  // namespace sigmill::pkcs11
