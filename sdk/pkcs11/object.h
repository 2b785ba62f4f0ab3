// Keys and certificates as PKCS#11 sees them. An object never changes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sdk/c/owned.h"
#include "sdk/pkcs11/cryptoki.h"

namespace sigmill::pkcs11 {

using Template = std::span<CK_ATTRIBUTE>;

// Null if the template lacks it.
std::optional<Bytes> Find(Template attributes, CK_ATTRIBUTE_TYPE type);

// The same for a CK_ULONG or a CK_BBOOL.
template <class T>
std::optional<T> Find(Template attributes, CK_ATTRIBUTE_TYPE type) {
  const std::optional<Bytes> bytes = Find(attributes, type);
  if (!bytes) return std::nullopt;
  Require(bytes->size() == sizeof(T), CKR_ATTRIBUTE_VALUE_INVALID);
  T value;
  std::memcpy(&value, bytes->data(), sizeof value);
  return value;
}

// What the objects of one key have in common.
struct Identity {
  std::string label;
  std::string id;
  std::string unique;  // with the class, it tells one object from all others
  Algorithm algorithm = {};
  CK_SESSION_HANDLE session = CK_INVALID_HANDLE;  // whose object it is, unless it is the token's
  bool generated = false;                         // by C_GenerateKeyPair
  bool is_private = false;                        // which a private key is in any case
};

class Object {
 public:
  // `public_der` is empty if the caller may not read it.
  static Object PrivateKey(const Identity& identity, capi::SharedKey key, Bytes public_der);
  static Object PublicKey(const Identity& identity, const sigmill_key_info& info);
  static Object Certificate(const Identity& identity, const sigmill_key_info& info);
  static Object Profile();

  [[nodiscard]] bool is_private() const { return attributes_.at(CKA_PRIVATE)[0] == CK_TRUE; }
  [[nodiscard]] bool Matches(const CK_ATTRIBUTE& wanted) const;
  [[nodiscard]] bool Has(CK_ATTRIBUTE_TYPE type) const { return attributes_.contains(type); }

  // As C_GetAttributeValue does: it fills in all that it can, and then fails if one could not be.
  void Read(Template wanted) const;

  [[nodiscard]] const std::string& unique() const { return attributes_.at(kCkaUniqueId); }

  CK_OBJECT_CLASS kind;
  Algorithm algorithm;
  CK_SESSION_HANDLE session;
  capi::SharedKey key;

 private:
  Object(CK_OBJECT_CLASS object_class, const Identity& identity, Bytes public_der);

  void AddKeyAttributes(bool generated);
  void Set(CK_ATTRIBUTE_TYPE type, Bytes bytes) { attributes_[type] = AsText(bytes); }
  void SetNumber(CK_ATTRIBUTE_TYPE type, CK_ULONG number);
  void SetFlags(std::initializer_list<CK_ATTRIBUTE_TYPE> types, bool flag);

  std::map<CK_ATTRIBUTE_TYPE, std::string> attributes_;
};

using SharedObject = std::shared_ptr<const Object>;

}  // namespace sigmill::pkcs11
