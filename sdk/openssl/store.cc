// The scheme sigmill:. A URI holds one version of a key, and its certificate if one lies beside it.
#include <openssl/core_object.h>
#include <openssl/store.h>

#include <charconv>

#include "sdk/openssl/provider.h"

namespace sigmill::provider {
namespace {

struct Opened {
  Provider& provider;
  std::shared_ptr<const KeyMaterial> material;
  bool key_is_left = true;
  bool certificate_is_left = material->info->certificate.size > 0;
};

std::pair<std::string, uint32_t> ParseUri(std::string_view uri) {
  constexpr std::string_view kVersion = "?version=";
  uri.remove_prefix(uri.find(':') + 1);
  const std::string name(uri.substr(0, uri.find('?')));
  const std::string_view query = uri.substr(name.size());
  uint32_t version = 0;
  const bool has_version =
      query.starts_with(kVersion) &&
      std::from_chars(query.begin() + kVersion.size(), query.end(), version).ptr == query.end();
  Require(!name.empty() && (query.empty() || (has_version && version > 0)),
          "a key is sigmill:NAME or sigmill:NAME?version=N");
  return {name, version};
}

void* OpenUri(void* context, const char* uri) {
  Provider& provider = *static_cast<Provider*>(context);
  return provider.Guarded([&] { return new Opened{provider, KeyMaterial::Open(provider, uri)}; });
}

int SetStoreParameters(void* context, const OSSL_PARAM* parameters) {
  Opened& opened = *static_cast<Opened*>(context);
  const OSSL_PARAM* const found = OSSL_PARAM_locate_const(parameters, OSSL_STORE_PARAM_EXPECT);
  int kind = 0;
  if (found == nullptr) return 1;
  if (OSSL_PARAM_get_int(found, &kind) == 0) return 0;
  if (kind == 0) return 1;
  opened.certificate_is_left &= kind == OSSL_STORE_INFO_CERT;
  opened.key_is_left &= kind == OSSL_STORE_INFO_PKEY || kind == OSSL_STORE_INFO_PUBKEY;
  if (kind != OSSL_STORE_INFO_PUBKEY) return 1;
  return opened.provider.Guarded(
      [&] { opened.material = KeyMaterial::InMemory(opened.material->verifier); });
}

const OSSL_PARAM* StoreSettable(void* /*provider*/) {
  static const OSSL_PARAM all[] = {OSSL_PARAM_int(OSSL_STORE_PARAM_EXPECT, nullptr),
                                   OSSL_PARAM_END};
  return all;
}

int LoadNext(void* context, OSSL_CALLBACK* callback, void* argument,
             OSSL_PASSPHRASE_CALLBACK* /*ask*/, void* /*ask_argument*/) {
  Opened& opened = *static_cast<Opened*>(context);
  if (std::exchange(opened.key_is_left, false)) {
    return PassKey({opened.provider, opened.material->algorithm(), opened.material}, callback,
                   argument);
  }
  if (!std::exchange(opened.certificate_is_left, false)) return 0;
  int type = OSSL_OBJECT_CERT;
  const OSSL_PARAM object[] = {OSSL_PARAM_int(OSSL_OBJECT_PARAM_TYPE, &type),
                               Octets(OSSL_OBJECT_PARAM_DATA, opened.material->info->certificate),
                               OSSL_PARAM_END};
  return callback(object, argument);
}

int AtEnd(void* context) {
  const Opened& opened = *static_cast<Opened*>(context);
  return !opened.key_is_left && !opened.certificate_is_left;
}

int Close(void* context) {
  delete static_cast<Opened*>(context);
  return 1;
}

const OSSL_DISPATCH kStoreFunctions[] = {
    Entry<OSSL_FUNC_store_open_fn>(OSSL_FUNC_STORE_OPEN, OpenUri),
    Entry<OSSL_FUNC_store_set_ctx_params_fn>(OSSL_FUNC_STORE_SET_CTX_PARAMS, SetStoreParameters),
    Entry<OSSL_FUNC_store_settable_ctx_params_fn>(OSSL_FUNC_STORE_SETTABLE_CTX_PARAMS,
                                                  StoreSettable),
    Entry<OSSL_FUNC_store_load_fn>(OSSL_FUNC_STORE_LOAD, LoadNext),
    Entry<OSSL_FUNC_store_eof_fn>(OSSL_FUNC_STORE_EOF, AtEnd),
    Entry<OSSL_FUNC_store_close_fn>(OSSL_FUNC_STORE_CLOSE, Close),
    {}};

}  // namespace

// The version is fixed here, since a certificate is for one key pair, whatever rotation follows.
std::shared_ptr<const KeyMaterial> KeyMaterial::Open(Provider& provider, std::string_view uri) {
  const auto [name, version] = ParseUri(uri);
  const capi::SharedHandle handle = provider.Handle();
  const capi::SharedInfo info = capi::Describe(capi::OpenKey(handle, name, version));
  return std::make_shared<KeyMaterial>(KeyMaterial{
      info, capi::OpenKey(handle, name, info->version),
      capi::ImportKey(capi::FromC(info->algorithm), {}, {}, capi::FromC(info->public_key)),
      "sigmill:" + name + "?version=" + std::to_string(info->version)});
}

int PassKey(const KeyData& key, OSSL_CALLBACK* callback, void* argument) {
  int type = OSSL_OBJECT_PKEY;
  const OSSL_PARAM object[] = {OSSL_PARAM_int(OSSL_OBJECT_PARAM_TYPE, &type),
                               Octets(OSSL_OBJECT_PARAM_REFERENCE, {&key, sizeof key}),
                               Text(OSSL_OBJECT_PARAM_DATA_TYPE, Name(key.algorithm)),
                               OSSL_PARAM_END};
  return callback(object, argument);
}

const OSSL_DISPATCH* Store() { return kStoreFunctions; }

}  // namespace sigmill::provider
