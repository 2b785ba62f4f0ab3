// In the system's OpenSSL, which need not know ML-DSA. tests/integration has the newer ones.
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <openssl/store.h>

#include "base/openssl.h"
#include "tests/sdk/host.h"

namespace sigmill {
namespace {

using Pkey = Owned<EVP_PKEY, EVP_PKEY_free>;
using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

std::string TakeErrors() {
  std::string all;
  ERR_print_errors_cb([](const char* text, size_t size,
                         void* to) { return static_cast<std::string*>(to)->append(text, size), 1; },
                      &all);
  return all;
}

class Provider : public testing::Test {
 protected:
  ~Provider() override { OSSL_PROVIDER_unload(provider); }

  Pkey Load(const char* uri) {
    OSSL_STORE_CTX* const store = OSSL_STORE_open_ex(uri, library.get(), nullptr, nullptr, nullptr,
                                                     nullptr, nullptr, nullptr);
    if (store == nullptr) return nullptr;
    const Owned<OSSL_STORE_INFO, OSSL_STORE_INFO_free> info(OSSL_STORE_load(store));
    OSSL_STORE_close(store);
    return Pkey(OSSL_STORE_INFO_get1_PKEY(info.get()));
  }

  DigestContext Begin(const Pkey& key, decltype(EVP_DigestSignInit_ex) init,
                      const OSSL_PARAM* parameters = nullptr) {
    DigestContext context(EVP_MD_CTX_new());
    EXPECT_EQ(init(context.get(), nullptr, nullptr, library.get(), nullptr, key.get(), parameters),
              1)
        << TakeErrors();
    return context;
  }

  std::vector<uint8_t> Sign(const Pkey& key, Bytes text) {
    std::vector<uint8_t> made(EVP_PKEY_get_size(key.get()));
    size_t size = made.size();
    const DigestContext context = Begin(key, EVP_DigestSignInit_ex);
    EXPECT_EQ(EVP_DigestSign(context.get(), made.data(), &size, text.data(), text.size()), 1);
    return made;
  }

  bool Verifies(const Pkey& key, Bytes text, Bytes signature) {
    return EVP_DigestVerify(Begin(key, EVP_DigestVerifyInit_ex).get(), signature.data(),
                            signature.size(), text.data(), text.size()) == 1;
  }

  const Owned<OSSL_LIB_CTX, OSSL_LIB_CTX_free> library{OSSL_LIB_CTX_new()};
  OSSL_PROVIDER* const provider = OSSL_PROVIDER_load(library.get(), SIGMILL_PROVIDER);
  const Bytes hello = AsBytes("hello");
};

TEST_F(Provider, ThreadsShareANamedKeyAndOneInMemory) {
  const Pkey named = Load("sigmill:k44");
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> generator(
      EVP_PKEY_CTX_new_from_name(library.get(), "ML-DSA-44", nullptr));
  EVP_PKEY* generated = nullptr;
  ASSERT_TRUE(EVP_PKEY_keygen_init(generator.get()) == 1 &&
              EVP_PKEY_keygen(generator.get(), &generated) == 1);
  const Pkey here(generated);
  On64Threads([&](Bytes text) {
    const std::vector<uint8_t> made = Sign(named, text);
    EXPECT_TRUE(IsValid("k44", Message::Pure(text), made));
    EXPECT_TRUE(Verifies(named, text, made));
    EXPECT_FALSE(Verifies(here, text, made));
    EXPECT_TRUE(Verifies(here, text, Sign(here, text)));
  });
}

TEST_F(Provider, SignsInPartsWithAContextAndLeavesShortBuffersAlone) {
  char context[] = "context";
  const OSSL_PARAM parameters[] = {OSSL_PARAM_octet_string("context-string", context, 7),
                                   OSSL_PARAM_END};
  const DigestContext signing =
      Begin(Load("sigmill:two?version=1"), EVP_DigestSignInit_ex, parameters);
  const std::string large(3 << 19, 'x');
  for (int part = 0; part < 3; ++part) {
    ASSERT_EQ(EVP_DigestSignUpdate(signing.get(), large.data(), 1 << 19), 1);
  }
  EXPECT_EQ(EVP_PKEY_CTX_set_params(EVP_MD_CTX_get_pkey_ctx(signing.get()), parameters), 0);
  size_t size = 0;
  ASSERT_EQ(EVP_DigestSignFinal(signing.get(), nullptr, &size), 1);
  std::vector<uint8_t> made(--size);
  EXPECT_EQ(EVP_DigestSignFinal(signing.get(), made.data(), &size), 0);
  EXPECT_THAT(TakeErrors(), testing::HasSubstr("no room"));
  made.resize(size = made.size() + 1);
  ASSERT_EQ(EVP_DigestSignFinal(signing.get(), made.data(), &size), 1);
  EXPECT_TRUE(IsValid("two", Message::Pure(AsBytes(large), AsBytes(context)), made, 1));
}

TEST_F(Provider, KeepsThePrivateKeyAndNamesWhatIsWrong) {
  size_t size = 0;
  EXPECT_NE(EVP_PKEY_get_raw_private_key(Load("sigmill:k44").get(), nullptr, &size), 1);
  EXPECT_EQ(EVP_PKEY_get_raw_public_key(Load("sigmill:k44").get(), nullptr, &size), 1);
  EXPECT_EQ(size, MlDsa44::kPublicKeyBytes);
  EXPECT_EQ(Load("sigmill:absent"), nullptr);
  EXPECT_THAT(TakeErrors(), testing::HasSubstr("no such key"));
  for (const char* uri : {"sigmill:", "sigmill:two?version=", "sigmill:two?version=1x",
                          "sigmill:two?version=4294967297", "sigmill:two?v=1"}) {
    EXPECT_EQ(Load(uri), nullptr) << uri;
    EXPECT_THAT(TakeErrors(), testing::HasSubstr("sigmill:NAME?version=N"));
  }
}

TEST_F(Provider, ADigestIsNotSignedAsIfItWereTheMessage) {
  const Pkey key = Load("sigmill:k44");
  for (const auto init : {EVP_PKEY_sign_init, EVP_PKEY_verify_init}) {
    const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
        EVP_PKEY_CTX_new_from_pkey(library.get(), key.get(), nullptr));
    ASSERT_EQ(init(context.get()), 1);
    EXPECT_NE(EVP_PKEY_CTX_set_signature_md(context.get(), EVP_sha512()), 1);
    EXPECT_THAT(TakeErrors(), testing::HasSubstr("name no digest"));
  }
}

TEST_F(Provider, AChildSignsWithItsParentsKey) {
  const Pkey key = Load("sigmill:k44");
  const auto sign = [&] { EXPECT_TRUE(IsValid("k44", Message::Pure(hello), Sign(key, hello))); };
  sign();
  Await(Fork(sign));
}

}  // namespace
}  // namespace sigmill
