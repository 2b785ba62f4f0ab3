#include <dlfcn.h>
#include <openssl/sha.h>

#include "base/hasher.h"
#include "sdk/pkcs11/cryptoki.h"
#include "tests/sdk/host.h"

namespace sigmill::pkcs11 {
namespace {

#define EXPECT_RV(call, value) EXPECT_EQ(p->call, CK_RV{value})

CK_ATTRIBUTE Attribute(CK_ATTRIBUTE_TYPE type, const auto& value) {
  return {type, const_cast<void*>(static_cast<const void*>(&value)), sizeof value};
}
CK_ATTRIBUTE Label(std::string_view text) {
  return {CKA_LABEL, const_cast<char*>(text.data()), text.size()};
}
CK_ATTRIBUTE Id(std::string_view text) {
  return {CKA_ID, const_cast<char*>(text.data()), text.size()};
}
constexpr CK_BBOOL kYes = CK_TRUE;
constexpr CK_BBOOL kNo = CK_FALSE;
constexpr CK_OBJECT_CLASS kPrivate = CKO_PRIVATE_KEY;
CK_BYTE* Data(Bytes bytes) { return const_cast<CK_BYTE*>(bytes.data()); }

class Pkcs11 : public testing::Test {
 protected:
  Pkcs11() {
    reinterpret_cast<CK_C_GetFunctionList>(
        dlsym(dlopen(SIGMILL_PKCS11, RTLD_NOW), "C_GetFunctionList"))(&p);
    Start();
  }
  ~Pkcs11() override { EXPECT_RV(C_Finalize(nullptr), CKR_OK); }

  void Start() {
    EXPECT_RV(C_Initialize(nullptr), CKR_OK);
    session = Open(CKF_RW_SESSION);
    EXPECT_RV(C_Login(session, CKU_USER, Data(AsBytes("any")), 3), CKR_OK);
    private_key = Find(CKO_PRIVATE_KEY, "k44");
    public_key = Find(CKO_PUBLIC_KEY, "k44");
  }

  CK_SESSION_HANDLE Open(CK_FLAGS flags = 0) {
    CK_SESSION_HANDLE opened = 0;
    EXPECT_RV(C_OpenSession(kSlot, CKF_SERIAL_SESSION | flags, nullptr, nullptr, &opened), CKR_OK);
    return opened;
  }

  CK_OBJECT_HANDLE Find(CK_OBJECT_CLASS kind, std::string_view label) {
    return Find({Attribute(CKA_CLASS, kind), Label(label)});
  }

  std::string Read(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) {
    std::string value(4096, 0);
    CK_ATTRIBUTE wanted = {type, value.data(), value.size()};
    EXPECT_RV(C_GetAttributeValue(session, object, &wanted, 1), CKR_OK);
    return value.substr(0, wanted.ulValueLen);
  }

  CK_RV Generate(CK_SESSION_HANDLE in, std::vector<CK_ATTRIBUTE> for_private,
                 std::vector<CK_ATTRIBUTE> for_public = {}) {
    CK_MECHANISM generating = {kCkmMlDsaKeyPairGen, nullptr, 0};
    const CK_ULONG set = 3;
    for_public.push_back(Attribute(kCkaParameterSet, set));
    return p->C_GenerateKeyPair(in, &generating, for_public.data(), for_public.size(),
                                for_private.data(), for_private.size(), &public_key, &private_key);
  }

  CK_OBJECT_HANDLE Find(std::vector<CK_ATTRIBUTE> wanted) {
    CK_OBJECT_HANDLE found[2] = {};
    CK_ULONG count = 0;
    EXPECT_RV(C_FindObjectsInit(session, wanted.data(), wanted.size()), CKR_OK);
    EXPECT_RV(C_FindObjects(session, found, 2, &count), CKR_OK);
    EXPECT_RV(C_FindObjectsFinal(session), CKR_OK);
    EXPECT_LT(count, 2);
    return found[0];
  }

  std::vector<uint8_t> Sign(CK_SESSION_HANDLE in, CK_OBJECT_HANDLE key, Bytes data,
                            CK_MECHANISM mechanism = {kCkmMlDsa, nullptr, 0}) {
    std::vector<uint8_t> made(5000);
    CK_ULONG room = made.size();
    EXPECT_RV(C_SignInit(in, &mechanism, key), CKR_OK);
    EXPECT_RV(C_Sign(in, Data(data), data.size(), made.data(), &room), CKR_OK);
    made.resize(room);
    return made;
  }

  CK_RV Verify(CK_OBJECT_HANDLE key, Bytes data, Bytes claimed,
               CK_MECHANISM mechanism = {kCkmMlDsa, nullptr, 0}) {
    EXPECT_RV(C_VerifyInit(session, &mechanism, key), CKR_OK);
    return p->C_Verify(session, Data(data), data.size(), Data(claimed), claimed.size());
  }

  CK_FUNCTION_LIST* p = nullptr;
  CK_SESSION_HANDLE session = 0;
  CK_OBJECT_HANDLE private_key = 0;
  CK_OBJECT_HANDLE public_key = 0;
  CK_MECHANISM pure = {kCkmMlDsa, nullptr, 0};
  const Bytes hello = AsBytes("hello");
  std::vector<uint8_t> out = std::vector<uint8_t>(MlDsa44::kSignatureBytes);
  CK_ULONG size = out.size();
};

TEST_F(Pkcs11, AskingForTheSizeDoesNotEndAnOperationButAnErrorDoes) {
  EXPECT_RV(C_Sign(session, Data(hello), 5, nullptr, &size), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_RV(C_SignInit(session, &pure, private_key), CKR_OK);
  EXPECT_RV(C_SignInit(session, &pure, private_key), CKR_OPERATION_ACTIVE);
  EXPECT_RV(C_Sign(session, Data(hello), 5, nullptr, &(size = 0)), CKR_OK);
  EXPECT_RV(C_Sign(session, Data(hello), 5, out.data(), &--size), CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(size, out.size());
  EXPECT_RV(C_Sign(session, Data(hello), 5, out.data(), &size), CKR_OK);
  EXPECT_TRUE(IsValid("k44", Message::Pure(hello), out));
  EXPECT_RV(C_SignFinal(session, out.data(), &size), CKR_OPERATION_NOT_INITIALIZED);

  EXPECT_RV(C_SignInit(session, &pure, private_key), CKR_OK);
  EXPECT_RV(C_SignUpdate(session, nullptr, 1), CKR_ARGUMENTS_BAD);
  EXPECT_RV(C_SignFinal(session, out.data(), &size), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_RV(C_SignInit(session, &pure, private_key), CKR_OK);
  EXPECT_RV(C_SignUpdate(session, Data(hello), 5), CKR_OK);
  EXPECT_RV(C_Sign(session, Data(hello), 5, out.data(), &size), CKR_OPERATION_ACTIVE);
}

TEST_F(Pkcs11, EveryMechanismInOnePartAndInMany) {
  const Bytes context = AsBytes("context");
  HashSignAdditionalContext given = {{kCkhDeterministicRequired, context.data(), context.size()},
                                     0};
  const auto check = [&](CK_MECHANISM mechanism, const Message& message) {
    const std::vector<uint8_t> whole = Sign(session, private_key, hello, mechanism);
    EXPECT_TRUE(IsValid("k44", message, whole));
    EXPECT_RV(C_SignInit(session, &mechanism, private_key), CKR_OK);
    EXPECT_RV(C_VerifyInit(session, &mechanism, public_key), CKR_OK);
    for (const Bytes part : {hello.first(2), Bytes(), hello.last(3)}) {
      EXPECT_RV(C_SignUpdate(session, Data(part), part.size()), CKR_OK);
      EXPECT_RV(C_VerifyUpdate(session, Data(part), part.size()), CKR_OK);
    }
    EXPECT_RV(C_SignFinal(session, out.data(), &size), CKR_OK);
    EXPECT_EQ(out, whole);
    EXPECT_RV(C_VerifyFinal(session, out.data(), size), CKR_OK);
    EXPECT_EQ(Verify(public_key, hello.first(4), whole, mechanism), CKR_SIGNATURE_INVALID);
  };
  check({kCkmMlDsa, &given, sizeof given.rest}, Message::Pure(hello, context));
  for (const auto& [name, in_token, as_digest] : kHashMechanisms) {
    const PreHash& hash = *PreHashNamed(name);
    CK_MECHANISM hashing = {in_token, &given, sizeof given.rest};
    if (hash.digest_bytes < 32) {
      EXPECT_RV(C_SignInit(session, &hashing, private_key), CKR_OK);
      EXPECT_RV(C_Sign(session, Data(hello), 5, out.data(), &size), CKR_DATA_INVALID);
      continue;
    }
    std::vector<uint8_t> digest(hash.digest_bytes);
    Hasher hasher(hash);
    hasher.Update(hello);
    ASSERT_TRUE(hasher.Finish(digest.data()).ok());
    check(hashing, Message::PreHashed(hash, digest, context));
    given.hash = as_digest;
    EXPECT_EQ(Sign(session, private_key, digest, {kCkmHashMlDsa, &given, sizeof given}), out);
  }
  EXPECT_NE(Sign(session, private_key, hello), Sign(session, private_key, hello));
}

TEST_F(Pkcs11, WhatIsWrongHasItsOwnValue) {
  EXPECT_RV(C_Initialize(nullptr), CKR_CRYPTOKI_ALREADY_INITIALIZED);
  EXPECT_RV(C_OpenSession(kSlot, 0, nullptr, nullptr, &size), CKR_SESSION_PARALLEL_NOT_SUPPORTED);
  EXPECT_RV(C_CloseAllSessions(kSlot + 1), CKR_SLOT_ID_INVALID);
  EXPECT_RV(C_SignInit(9999, &pure, private_key), CKR_SESSION_HANDLE_INVALID);
  EXPECT_RV(C_SignInit(session, &pure, 9999), CKR_KEY_HANDLE_INVALID);
  EXPECT_RV(C_SignInit(session, &pure, public_key), CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_RV(C_Login(session, CKU_USER, nullptr, 0), CKR_USER_ALREADY_LOGGED_IN);
  EXPECT_RV(C_FindObjectsFinal(session), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_RV(C_DestroyObject(session, private_key), CKR_ACTION_PROHIBITED);
  EXPECT_RV(C_EncryptInit(session, &pure, public_key), CKR_FUNCTION_NOT_SUPPORTED);
  EXPECT_EQ(Verify(public_key, hello, Bytes(out).subspan(1)), CKR_SIGNATURE_LEN_RANGE);

  CK_MECHANISM rsa = {CKM_RSA_PKCS, nullptr, 0};
  EXPECT_RV(C_SignInit(session, &rsa, private_key), CKR_MECHANISM_INVALID);
  for (SignAdditionalContext bad :
       {SignAdditionalContext{3, nullptr, 0}, {0, out.data(), 256}, {0, nullptr, 1}}) {
    CK_MECHANISM with = {kCkmMlDsa, &bad, sizeof bad};
    EXPECT_RV(C_SignInit(session, &with, private_key), CKR_MECHANISM_PARAM_INVALID);
  }
  HashSignAdditionalContext given = {{}, CKM_SHA512};
  CK_MECHANISM of_digest = {kCkmHashMlDsa, &given, sizeof given};
  EXPECT_RV(C_SignInit(session, &of_digest, private_key), CKR_OK);
  EXPECT_RV(C_Sign(session, Data(hello), 5, out.data(), &size), CKR_DATA_LEN_RANGE);
}

TEST_F(Pkcs11, APrivateValueIsNeverReadButTheRestIs) {
  CK_ULONG set = 0;
  CK_ATTRIBUTE wanted[] = {{CKA_VALUE, out.data(), size},
                           {kCkaSeed, out.data(), size},
                           Attribute(kCkaParameterSet, set),
                           {CKA_LABEL, nullptr, 0}};
  EXPECT_RV(C_GetAttributeValue(session, private_key, wanted, 4), CKR_ATTRIBUTE_SENSITIVE);
  EXPECT_EQ(wanted[0].ulValueLen, CK_UNAVAILABLE_INFORMATION);
  EXPECT_EQ(wanted[1].ulValueLen, CK_UNAVAILABLE_INFORMATION);
  EXPECT_THAT(out, testing::Each(0));
  EXPECT_EQ(set, 1);
  EXPECT_EQ(wanted[3].ulValueLen, 3);
  CK_ATTRIBUTE small = {CKA_VALUE, out.data(), 10};
  EXPECT_RV(C_GetAttributeValue(session, public_key, &small, 1), CKR_BUFFER_TOO_SMALL);
  CK_ATTRIBUTE foreign = {CKA_MODULUS, nullptr, 0};
  EXPECT_RV(C_GetAttributeValue(session, public_key, &foreign, 1), CKR_ATTRIBUTE_TYPE_INVALID);
}

TEST_F(Pkcs11, EachVersionHasItsLabel) {
  EXPECT_TRUE(
      IsValid("two", Message::Pure(hello), Sign(session, Find(CKO_PRIVATE_KEY, "two"), hello), 2));
  EXPECT_TRUE(IsValid("two", Message::Pure(hello),
                      Sign(session, Find(CKO_PRIVATE_KEY, "two:v1"), hello), 1));
  EXPECT_EQ(Find(CKO_PRIVATE_KEY, "k44"), private_key);
}

TEST_F(Pkcs11, LoggingOutTakesThePrivateKeysAway) {
  EXPECT_RV(C_SignInit(session, &pure, private_key), CKR_OK);
  EXPECT_RV(C_Logout(session), CKR_OK);
  EXPECT_RV(C_Sign(session, Data(hello), 5, out.data(), &size), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_RV(C_SignInit(session, &pure, private_key), CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(Find(CKO_PRIVATE_KEY, "k44"), CK_INVALID_HANDLE);
  EXPECT_RV(C_Login(session, CKU_USER, nullptr, 0), CKR_OK);
  EXPECT_RV(C_SignInit(session, &pure, private_key), CKR_KEY_HANDLE_INVALID);
  EXPECT_RV(C_CloseSession(session), CKR_OK);
  EXPECT_RV(C_Logout(Open()), CKR_USER_NOT_LOGGED_IN);
}

TEST_F(Pkcs11, GeneratesKeysForASessionOrForGood) {
  const CK_SESSION_HANDLE other = Open();
  ASSERT_EQ(Generate(other, {Label("passing")}), CKR_OK);
  EXPECT_EQ(Verify(public_key, hello, Sign(session, Find(CKO_PRIVATE_KEY, "passing"), hello)),
            CKR_OK);
  const CK_ATTRIBUTE stored = Attribute(CKA_TOKEN, kYes);
  EXPECT_EQ(Generate(other, {stored, Label("new")}), CKR_SESSION_READ_ONLY);
  EXPECT_RV(C_CloseSession(other), CKR_OK);
  EXPECT_EQ(Find(CKO_PRIVATE_KEY, "passing"), CK_INVALID_HANDLE);

  EXPECT_EQ(Generate(session, {stored, Label("new")}, {Attribute(CKA_PRIVATE, kYes)}),
            CKR_TEMPLATE_INCONSISTENT);
  EXPECT_EQ(Generate(session, {stored, Label("new"), Attribute(CKA_ALWAYS_AUTHENTICATE, kYes)}),
            CKR_TEMPLATE_INCONSISTENT);
  ASSERT_EQ(Generate(session, {stored, Label("new")}), CKR_OK);
  EXPECT_EQ(Find(CKO_PRIVATE_KEY, "new"), private_key);
  EXPECT_TRUE(IsValid("new", Message::Pure(hello), Sign(session, private_key, hello)));
  EXPECT_EQ(Generate(session, {stored, Label("new")}), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_EQ(Generate(session, {stored, Label("../up")}), CKR_ATTRIBUTE_VALUE_INVALID);
}

TEST_F(Pkcs11, AKeyKeepsTheIdThatItsTemplateGave) {
  const std::string id("\0\xff\n=", 4);
  const CK_ATTRIBUTE stored = Attribute(CKA_TOKEN, kYes);
  ASSERT_EQ(Generate(session,
                     {stored, Label("with-id"), Id(id), Attribute(CKA_DECRYPT, kYes),
                      Attribute(CKA_EXTRACTABLE, kYes), Attribute(CKA_SENSITIVE, kNo)},
                     {stored, Label("with-id"), Id(id), Attribute(CKA_PRIVATE, kNo)}),
            CKR_OK);
  EXPECT_RV(C_Finalize(nullptr), CKR_OK);
  Start();
  const CK_OBJECT_HANDLE found = Find({Attribute(CKA_CLASS, kPrivate), Id(id)});
  EXPECT_TRUE(IsValid("with-id", Message::Pure(hello), Sign(session, found, hello)));
  EXPECT_EQ(Read(found, CKA_LOCAL)[0], CK_TRUE);
  EXPECT_EQ(Read(found, CKA_EXTRACTABLE)[0], CK_FALSE);
  EXPECT_EQ(Read(private_key, CKA_LOCAL)[0], CK_FALSE);
}

TEST_F(Pkcs11, AKeyWithoutALabelOrAnIdHasTheIdThatNssSets) {
  ASSERT_EQ(Generate(session, {Attribute(CKA_TOKEN, kYes)}, {Attribute(CKA_TOKEN, kNo)}), CKR_OK);
  const std::string key = Read(public_key, CKA_VALUE);
  std::array<uint8_t, SHA_DIGEST_LENGTH> digest{};
  SHA1(AsBytes(key).data(), key.size(), digest.data());
  CK_ATTRIBUTE id = Id(AsText(digest));
  EXPECT_RV(C_SetAttributeValue(session, private_key, &id, 1), CKR_OK);
  EXPECT_EQ(Find({Attribute(CKA_CLASS, kPrivate), id}), private_key);
  id = Id("other");
  EXPECT_RV(C_SetAttributeValue(session, private_key, &id, 1), CKR_ACTION_PROHIBITED);
}

TEST_F(Pkcs11, ARotationChangesNoObject) {
  ASSERT_EQ(Generate(session, {Attribute(CKA_TOKEN, kYes), Label("turning")}), CKR_OK);
  const auto rotate = [](sigmill_rotation step) {
    capi::Check(sigmill_rotate_key(capi::Open(nullptr).get(), "turning", step, {}, 0, nullptr));
    std::this_thread::sleep_for(std::chrono::milliseconds(260));  // a directory's reading ages
  };
  const auto version = [&](const char* id) {
    return Find({Attribute(CKA_CLASS, kPrivate), Label("turning"), Id(id)});
  };
  rotate(SIGMILL_STAGE);
  EXPECT_EQ(version("turning:v2"), CK_INVALID_HANDLE);
  EXPECT_NE(Find(CKO_PUBLIC_KEY, "turning:v2"), CK_INVALID_HANDLE);
  rotate(SIGMILL_ACTIVATE);
  EXPECT_TRUE(IsValid("turning", Message::Pure(hello),
                      Sign(session, Find(CKO_PRIVATE_KEY, "turning"), hello), 2));
  EXPECT_EQ(version("turning:v1"), private_key);
  EXPECT_EQ(Read(private_key, CKA_LABEL), "turning");
}

TEST_F(Pkcs11, APrivatePublicKeyGoesWithTheLoginAndTheProfileStays) {
  ASSERT_EQ(Generate(session, {}, {Label("hidden"), Attribute(CKA_PRIVATE, kYes)}), CKR_OK);
  EXPECT_EQ(Find(CKO_PUBLIC_KEY, "hidden"), public_key);
  EXPECT_EQ(Read(private_key, CKA_NEVER_EXTRACTABLE)[0], CK_TRUE);
  EXPECT_RV(C_Logout(session), CKR_OK);
  EXPECT_EQ(Find(CKO_PUBLIC_KEY, "hidden"), CK_INVALID_HANDLE);
  EXPECT_NE(
      Find({Attribute(CKA_CLASS, kCkoProfile), Attribute(kCkaProfileId, kCkpBaselineProvider)}),
      CK_INVALID_HANDLE);
}

TEST_F(Pkcs11, ThreadsShareIt) {
  On64Threads([&](Bytes text) {
    const CK_SESSION_HANDLE own = Open();
    EXPECT_TRUE(IsValid("k44", Message::Pure(text), Sign(own, private_key, text)));
    EXPECT_RV(C_CloseSession(own), CKR_OK);
  });
}

TEST_F(Pkcs11, AChildGoesOnOrStartsAfresh) {
  const auto sign = [&] {
    EXPECT_TRUE(IsValid("k44", Message::Pure(hello), Sign(session, private_key, hello)));
  };
  sign();
  Await(Fork([&] {
    sign();
    Start();
    sign();
    EXPECT_RV(C_Finalize(nullptr), CKR_OK);
    EXPECT_RV(C_Logout(session), CKR_CRYPTOKI_NOT_INITIALIZED);
  }));
  sign();
}

}  // namespace
}  // namespace sigmill::pkcs11
