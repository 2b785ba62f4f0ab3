// Finding, reading, making and destroying objects.
#include <syslog.h>

#include "sdk/pkcs11/calls.h"
#include "sdk/pkcs11/stored_keys.h"
#include "sdk/pkcs11/token.h"

namespace sigmill::pkcs11 {
namespace {

SharedObject ObjectIn(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object) {
  const Locked token;
  token->SessionAt(session);
  return token->ObjectAt(object, CKR_OBJECT_HANDLE_INVALID);
}

// Of a key that lives in this process until the session ends.
Identity SessionIdentity(CK_SESSION_HANDLE session, Template given, Algorithm algorithm) {
  const auto text = [&](CK_ATTRIBUTE_TYPE type) {
    return std::string(AsText(Find(given, type).value_or(Bytes())));
  };
  return {.label = text(CKA_LABEL),
          .id = text(CKA_ID),
          .unique = "#" + std::to_string(++Locked()->last_handle),
          .algorithm = algorithm,
          .session = session,
          .is_private = Find<CK_BBOOL>(given, CKA_PRIVATE).value_or(0) != 0};
}

Algorithm ParameterSetIn(Template given) {
  const std::optional<CK_ULONG> set = Find<CK_ULONG>(given, kCkaParameterSet);
  Require(set.has_value(), CKR_TEMPLATE_INCOMPLETE);
  Require(*set >= 1 && *set <= kAlgorithms.size(), kCkrParameterSetNotSupported);
  return kAlgorithms[*set - 1];
}

bool IsOnToken(Template given) { return Find<CK_BBOOL>(given, CKA_TOKEN).value_or(0) != 0; }

// Clients ask for every use by habit, so a key that has other uses is no fault, and nor is one that
// is better protected. It must be what they asked for in all else: no key may seem to have a
// protection, or a name, that it lacks.
void CheckIsAsAsked(const Object& object, Template given) {
  constexpr CK_ATTRIBUTE_TYPE kWishes[] = {
      CKA_ENCRYPT,        CKA_DECRYPT,   CKA_WRAP,        CKA_UNWRAP,      CKA_SIGN_RECOVER,
      CKA_VERIFY_RECOVER, CKA_DERIVE,    kCkaEncapsulate, kCkaDecapsulate, CKA_MODIFIABLE,
      CKA_COPYABLE,       CKA_SENSITIVE, CKA_EXTRACTABLE};
  for (const CK_ATTRIBUTE& attribute : given) {
    const CK_ATTRIBUTE_TYPE type = attribute.type;
    const bool unnamed = (type == CKA_ID || type == CKA_LABEL) && attribute.ulValueLen == 0;
    if (unnamed || std::ranges::count(kWishes, type) > 0) continue;
    if (type == CKA_PRIVATE && object.is_private()) continue;
    // A stored pair has one file, so its public half is stored as well.
    if (type == CKA_TOKEN && object.session == CK_INVALID_HANDLE) continue;
    Require(object.Has(attribute.type), CKR_ATTRIBUTE_TYPE_INVALID);
    if (object.Matches(attribute)) continue;
    char why[128];
    std::snprintf(why, sizeof why, "a new key cannot have that value of attribute %#lx",
                  attribute.type);
    throw Refusal{CKR_TEMPLATE_INCONSISTENT, why};
  }
}

// Any program on the machine may list what all tokens hold. It must not be held up by our server,
// nor get an error, after which it would pass over the remaining tokens.
// Nothing if there is an answer, but only for the real passphrase.
std::optional<std::vector<Object>> StoredObjectsInHaste(Template wanted) {
  using Clock = std::chrono::steady_clock;
  if (Clock::now() < Locked()->silent_until) return std::vector<Object>();
  try {
    return StoredObjects(Token::HastyHandle(), wanted);
  } catch (const capi::Failure& failure) {
    if (failure.status == SIGMILL_UNAUTHENTICATED) return std::nullopt;
    syslog(LOG_WARNING, "sigmill: %s", failure.what());
    Locked()->silent_until = Clock::now() + Token::kPause;
    return std::vector<Object>();
  }
}

// The profile is found only when it is asked for: programs that list a token expect keys. Before a
// login there may be nothing to see, and that is no error.
std::vector<Object> Candidates(const capi::SharedHandle& user, Template wanted) {
  const auto kind = Find<CK_OBJECT_CLASS>(wanted, CKA_CLASS).value_or(CKO_PUBLIC_KEY);
  if (kind == kCkoProfile || Find(wanted, kCkaProfileId)) return {Object::Profile()};
  if (kind != CKO_PUBLIC_KEY && kind != CKO_CERTIFICATE && !(kind == CKO_PRIVATE_KEY && user))
    return {};
  if (user != nullptr) return StoredObjects(user, wanted);
  if (!Find(wanted, CKA_LABEL) && !Find(wanted, CKA_ID)) {
    if (auto found = StoredObjectsInHaste(wanted)) return *std::move(found);
  }
  try {
    return StoredObjects(Token::Handle(), wanted);
  } catch (const capi::Failure& failure) {
    if (failure.status != SIGMILL_UNAUTHENTICATED) throw;
    return {};
  }
}

}  // namespace

void FindObjectsInit(CK_SESSION_HANDLE session, CK_ATTRIBUTE* wanted, CK_ULONG count) {
  Require(!Locked()->SessionAt(session).found, CKR_OPERATION_ACTIVE);
  const Template attributes = Given(wanted, count);
  const capi::SharedHandle user = Locked()->user;
  std::vector<Object> stored = Candidates(user, attributes);

  const Locked token;
  const auto matches = [&](const Object& object) {
    if (object.is_private() && (user == nullptr || token->user != user)) return false;
    return std::ranges::all_of(attributes, [&](const CK_ATTRIBUTE& attribute) {
      // StoredObjects has gone by the label, which for a search may be NAME:vN.
      const bool chosen = attribute.type == CKA_LABEL && object.session == CK_INVALID_HANDLE &&
                          object.kind != kCkoProfile;
      return chosen || object.Matches(attribute);
    });
  };
  std::deque<CK_OBJECT_HANDLE> found;
  for (Object& object : stored) {
    if (matches(object)) found.push_back(token->Add(std::move(object)));
  }
  for (const auto& [number, object] : token->objects) {
    if (object->session != CK_INVALID_HANDLE && matches(*object)) found.push_back(number);
  }
  token->SessionAt(session).found = std::move(found);
}

void FindObjects(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE* objects, CK_ULONG most,
                 CK_ULONG* count) {
  const Locked token;
  auto& found = token->SessionAt(session).found;
  Require(found.has_value(), CKR_OPERATION_NOT_INITIALIZED);
  Given(count) = std::min(Given(objects, most).size(), found->size());
  std::copy_n(found->begin(), *count, objects);
  found->erase(found->begin(), found->begin() + static_cast<ptrdiff_t>(*count));
}

void FindObjectsFinal(CK_SESSION_HANDLE session) {
  Require(std::exchange(Locked()->SessionAt(session).found, std::nullopt).has_value(),
          CKR_OPERATION_NOT_INITIALIZED);
}

void GetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* wanted,
                       CK_ULONG count) {
  ObjectIn(session, object)->Read(Given(wanted, count));
}

void GetObjectSize(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ULONG* size) {
  ObjectIn(session, object);
  Given(size) = CK_UNAVAILABLE_INFORMATION;
}

// To set what it has already is no change.
void SetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* values,
                       CK_ULONG count) {
  const SharedObject found = ObjectIn(session, object);
  for (const CK_ATTRIBUTE& value : Given(values, count))
    Require(found->Matches(value), CKR_ACTION_PROHIBITED);
}

// Only a public key, for a session to verify with.
void CreateObject(CK_SESSION_HANDLE session, CK_ATTRIBUTE* values, CK_ULONG count,
                  CK_OBJECT_HANDLE* object) {
  Locked()->SessionAt(session);
  Given(object) = CK_INVALID_HANDLE;
  const Template given = Given(values, count);
  Require(!IsOnToken(given), CKR_TOKEN_WRITE_PROTECTED);
  const auto kind = Find<CK_OBJECT_CLASS>(given, CKA_CLASS);
  const auto type = Find<CK_KEY_TYPE>(given, CKA_KEY_TYPE);
  Require(kind.value_or(CKO_PUBLIC_KEY) == CKO_PUBLIC_KEY && type.value_or(kCkkMlDsa) == kCkkMlDsa,
          CKR_ATTRIBUTE_VALUE_INVALID);
  const std::optional<Bytes> bytes = Find(given, CKA_VALUE);
  Require(kind && type && bytes, CKR_TEMPLATE_INCOMPLETE);
  const Algorithm algorithm = ParameterSetIn(given);
  Require(bytes->size() == PublicKeyBytes(algorithm), CKR_ATTRIBUTE_VALUE_INVALID);
  Object made = Object::PublicKey(SessionIdentity(session, given, algorithm),
                                  *capi::Describe(capi::ImportKey(algorithm, {}, {}, *bytes)));
  CheckIsAsAsked(made, given);
  Require(Locked()->Shows(made), CKR_USER_NOT_LOGGED_IN);
  *object = Locked()->Add(std::move(made));
}

void DestroyObject(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object) {
  const SharedObject doomed = ObjectIn(session, object);
  Require(doomed->session != CK_INVALID_HANDLE, CKR_ACTION_PROHIBITED);
  const Locked token;
  token->objects.erase(object);
  token->by_unique_id.erase(doomed->unique());
}

void GenerateKeyPair(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism,
                     CK_ATTRIBUTE* public_values, CK_ULONG public_count,
                     CK_ATTRIBUTE* private_values, CK_ULONG private_count,
                     CK_OBJECT_HANDLE* public_key, CK_OBJECT_HANDLE* private_key) {
  const bool writes = Locked()->SessionAt(session).writes;
  Given(public_key) = Given(private_key) = CK_INVALID_HANDLE;
  Require(Given(mechanism).mechanism == kCkmMlDsaKeyPairGen, CKR_MECHANISM_INVALID);
  Require(mechanism->ulParameterLen == 0, CKR_MECHANISM_PARAM_INVALID);
  const capi::SharedHandle user = Locked()->user;
  Require(user != nullptr, CKR_USER_NOT_LOGGED_IN);
  const Template for_public = Given(public_values, public_count);
  const Template for_private = Given(private_values, private_count);
  const Algorithm algorithm = ParameterSetIn(for_public);

  // For a stored pair this one is a model, which shows before anything is stored that it will do.
  capi::SharedKey key = capi::GenerateKey(algorithm);
  Identity public_identity = SessionIdentity(session, for_public, algorithm);
  Identity private_identity = SessionIdentity(session, for_private, algorithm);
  public_identity.generated = private_identity.generated = true;
  const bool stored = IsOnToken(for_private);
  if (stored) {
    Require(writes, CKR_SESSION_READ_ONLY);
    const auto either = [&](std::string Identity::* part) {
      return (private_identity.*part).empty() ? public_identity.*part : private_identity.*part;
    };
    Require(either(&Identity::label).find('\0') == std::string::npos, CKR_ATTRIBUTE_VALUE_INVALID);
    public_identity = private_identity =
        NewIdentity(either(&Identity::label), either(&Identity::id), algorithm);
  }
  const auto objects = [&] {
    const capi::SharedInfo info = capi::Describe(key);
    const auto complete = [&](const Identity& identity) {
      return stored ? WithPublicKey(identity, *info) : identity;
    };
    std::pair pair(
        Object::PublicKey(complete(public_identity), *info),
        Object::PrivateKey(complete(private_identity), key, capi::FromC(info->public_key_der)));
    CheckIsAsAsked(pair.first, for_public);
    CheckIsAsAsked(pair.second, for_private);
    return pair;
  };
  auto pair = objects();
  if (stored) {
    const char* const name = private_identity.label.c_str();
    const sigmill_status status = sigmill_create_key_with_id(
        user.get(), name, capi::ToC(algorithm), capi::ToC(AsBytes(private_identity.id)));
    if (status == SIGMILL_UNSUPPORTED)
      throw Refusal{CKR_TOKEN_WRITE_PROTECTED, sigmill_last_error()};
    if (status == SIGMILL_BAD_ARGUMENT || status == SIGMILL_KEY_EXISTS) {
      throw Refusal{CKR_ATTRIBUTE_VALUE_INVALID, sigmill_last_error()};
    }
    capi::Check(status);
    key = capi::OpenKey(user, name, 1);
    pair = objects();
  }
  const Locked token;
  *public_key = token->Add(std::move(pair.first));
  *private_key = token->Add(std::move(pair.second));
}

}  // namespace sigmill::pkcs11
