#include "sdk/pkcs11/stored_keys.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/text.h"

namespace sigmill::pkcs11 {
namespace {

constexpr char kUnnamed[] = "unnamed-";

struct Listed {
  std::string name;
  uint32_t version;
  uint32_t current;
  sigmill_algorithm current_algorithm;
  std::string object_id;
};

Identity IdentityOf(const Listed& key) {
  const std::string unique = key.name + ":v" + std::to_string(key.version);
  const bool generated = !key.object_id.empty();
  return {.label = key.name,
          .id = generated ? key.object_id : unique,
          .unique = unique,
          .generated = generated};
}

bool HasIdOfPublicKey(const Identity& identity) {
  return identity.generated && identity.label.starts_with(kUnnamed) &&
         identity.id == identity.unique;
}

std::vector<Listed> List(const capi::SharedHandle& handle) {
  std::vector<Listed> keys;
  const auto add = [](const sigmill_listed_key* key, void* all) {
    static_cast<std::vector<Listed>*>(all)->push_back(
        {key->name, key->version, key->current_version, key->current_algorithm,
         std::string(AsText(capi::FromC(key->object_id)))});
  };
  capi::Check(sigmill_list_keys(handle.get(), add, &keys));
  return keys;
}

// Null if the caller may not read it, or it has gone since it was listed.
capi::SharedInfo DescribeIfPossible(const capi::SharedKey& key) {
  try {
    return capi::Describe(key);
  } catch (const capi::Failure& failure) {
    for (const auto status : {SIGMILL_DENIED, SIGMILL_NO_SUCH_KEY, SIGMILL_KEY_UNUSABLE}) {
      if (failure.status == status) return nullptr;
    }
    throw;
  }
}

}  // namespace

Identity NewIdentity(const std::string& label, const std::string& id, Algorithm algorithm) {
  std::array<uint8_t, 8> random{};
  Require(RAND_bytes(random.data(), random.size()) == 1, CKR_FUNCTION_FAILED);
  Identity identity = IdentityOf({label.empty() ? kUnnamed + Hex(random) : label, 1, 1, {}, id});
  identity.algorithm = algorithm;
  identity.generated = true;
  return identity;
}

Identity WithPublicKey(Identity identity, const sigmill_key_info& info) {
  if (!HasIdOfPublicKey(identity)) return identity;
  std::array<uint8_t, SHA_DIGEST_LENGTH> digest{};
  const Bytes key = capi::FromC(info.public_key);
  SHA1(key.data(), key.size(), digest.data());
  identity.id = AsText(digest);
  return identity;
}

std::vector<Object> StoredObjects(const capi::SharedHandle& handle, Template wanted) {
  const std::optional<Bytes> label = Find(wanted, CKA_LABEL);
  const std::optional<Bytes> id = Find(wanted, CKA_ID);
  std::vector<Object> objects;
  for (const Listed& listed : List(handle)) {
    Identity identity = IdentityOf(listed);
    if (label && AsText(*label) != identity.unique &&
        !(AsText(*label) == listed.name && (id || listed.version == listed.current))) {
      continue;
    }
    if (id && AsText(*id) != identity.id && !HasIdOfPublicKey(identity)) continue;
    const capi::SharedKey key = capi::OpenKey(handle, listed.name, listed.version);
    const capi::SharedInfo info = DescribeIfPossible(key);
    if (info == nullptr && listed.version != listed.current) continue;  // its size is not known
    identity.algorithm = capi::FromC(info ? info->algorithm : listed.current_algorithm);
    if (info != nullptr) identity = WithPublicKey(identity, *info);
    const bool staged = listed.current != 0 && listed.version > listed.current;
    if (!staged) {
      objects.push_back(
          Object::PrivateKey(identity, key, info ? capi::FromC(info->public_key_der) : Bytes()));
    }
    if (info == nullptr) continue;
    objects.push_back(Object::PublicKey(identity, *info));
    if (info->certificate.size > 0) objects.push_back(Object::Certificate(identity, *info));
  }
  return objects;
}

}  // namespace sigmill::pkcs11
