#include "sdk/openssl/provider.h"

#include <cstdarg>
#include <cstdio>

#include "sdk/c/fork.h"

namespace sigmill::provider {
namespace {

constexpr char kProperties[] = "provider=sigmill";

// As OpenSSL's own are named, so that a key can pass between them.
constexpr std::array kNames = {"ML-DSA-44:MLDSA44:2.16.840.1.101.3.4.3.17:id-ml-dsa-44",
                               "ML-DSA-65:MLDSA65:2.16.840.1.101.3.4.3.18:id-ml-dsa-65",
                               "ML-DSA-87:MLDSA87:2.16.840.1.101.3.4.3.19:id-ml-dsa-87"};

using Table = std::array<OSSL_ALGORITHM, 5>;

Table ForEachSet(const OSSL_DISPATCH* (*functions)(Algorithm), const char* properties = kProperties,
                 OSSL_ALGORITHM further = {}) {
  Table table = {};
  for (size_t i = 0; i < kNames.size(); ++i)
    table[i] = {kNames[i], properties, functions(kAlgorithms[i]), nullptr};
  table[kNames.size()] = further;
  return table;
}

const OSSL_ALGORITHM* QueryOperation(void* /*provider*/, int operation, int* no_cache) {
  static const std::pair<int, Table> tables[] = {
      {OSSL_OP_KEYMGMT, ForEachSet(KeyManagement)},
      {OSSL_OP_SIGNATURE, ForEachSet(Signature)},
      {OSSL_OP_STORE, {{{"sigmill", kProperties, Store(), nullptr}}}},
      {OSSL_OP_ENCODER,
       ForEachSet(PemEncoder, "provider=sigmill,output=pem,structure=PrivateKeyInfo")},
      {OSSL_OP_DECODER, ForEachSet(ReferenceDecoder, "provider=sigmill,input=der,structure=sigmill",
                                   {"DER", "provider=sigmill,input=pem", PemDecoder(), nullptr})}};
  *no_cache = 0;
  for (const auto& [offered, table] : tables) {
    if (offered == operation) return table.data();
  }
  return nullptr;
}

// The reason of an error is the C API's status.
const OSSL_ITEM* Reasons(void* /*provider*/) {
  static const auto reasons = [] {
    std::array<OSSL_ITEM, SIGMILL_INTERNAL + 1> all = {};
    for (unsigned status = 1; status <= SIGMILL_INTERNAL; ++status) {
      const char* const text = sigmill_status_text(static_cast<sigmill_status>(status));
      all[status - 1] = {status, const_cast<char*>(text)};
    }
    return all;
  }();
  return reasons.data();
}

const OSSL_PARAM* ProviderGettable(void* /*provider*/) {
  static const OSSL_PARAM all[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, nullptr, 0),
                                   OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, nullptr, 0),
                                   OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, nullptr), OSSL_PARAM_END};
  return all;
}

int GetProviderParameters(void* provider, OSSL_PARAM* asked) {
  return static_cast<Provider*>(provider)->Guarded([&] {
    SetParameter(asked, OSSL_PROV_PARAM_NAME, OSSL_PARAM_set_utf8_ptr, "Sigmill");
    SetParameter(asked, OSSL_PROV_PARAM_VERSION, OSSL_PARAM_set_utf8_ptr, SIGMILL_VERSION);
    SetParameter(asked, OSSL_PROV_PARAM_STATUS, OSSL_PARAM_set_int, 1);
  });
}

void Teardown(void* provider) { delete static_cast<Provider*>(provider); }

const OSSL_DISPATCH kProviderFunctions[] = {
    Entry<OSSL_FUNC_provider_teardown_fn>(OSSL_FUNC_PROVIDER_TEARDOWN, Teardown),
    Entry<OSSL_FUNC_provider_gettable_params_fn>(OSSL_FUNC_PROVIDER_GETTABLE_PARAMS,
                                                 ProviderGettable),
    Entry<OSSL_FUNC_provider_get_params_fn>(OSSL_FUNC_PROVIDER_GET_PARAMS, GetProviderParameters),
    Entry<OSSL_FUNC_provider_query_operation_fn>(OSSL_FUNC_PROVIDER_QUERY_OPERATION,
                                                 QueryOperation),
    Entry<OSSL_FUNC_provider_get_reason_strings_fn>(OSSL_FUNC_PROVIDER_GET_REASON_STRINGS, Reasons),
    Entry<OSSL_FUNC_provider_get_capabilities_fn>(OSSL_FUNC_PROVIDER_GET_CAPABILITIES,
                                                  GetCapabilities),
    {}};

}  // namespace

Provider::Provider(const OSSL_CORE_HANDLE* core, const OSSL_DISPATCH* from_core) : core_(core) {
  const char* version = "";
  const char* settings = "";
  OSSL_PARAM asked[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_CORE_VERSION, &version, 0),
                        OSSL_PARAM_utf8_ptr("settings", &settings, 0), OSSL_PARAM_END};
  for (const OSSL_DISPATCH* next = from_core; next->function_id != 0; ++next) {
    const int id = next->function_id;
    if (id == OSSL_FUNC_CORE_NEW_ERROR) new_error_ = OSSL_FUNC_core_new_error(next);
    if (id == OSSL_FUNC_CORE_VSET_ERROR) set_error_ = OSSL_FUNC_core_vset_error(next);
    if (id == OSSL_FUNC_BIO_READ_EX) read = OSSL_FUNC_BIO_read_ex(next);
    if (id == OSSL_FUNC_BIO_WRITE_EX) write = OSSL_FUNC_BIO_write_ex(next);
    if (id == OSSL_FUNC_BIO_GETS) read_line = OSSL_FUNC_BIO_gets(next);
    if (id == OSSL_FUNC_CORE_GET_PARAMS) OSSL_FUNC_core_get_params(next)(core, asked);
  }
  std::pair number(0, 0);
  std::sscanf(version, "%d.%d", &number.first, &number.second);
  core_knows_ml_dsa_ = number >= std::pair(3, 5);
  settings_file_ = settings;
}

capi::SharedHandle Provider::Handle() {
  if (const capi::ForkLock lock; handle_ != nullptr) return handle_;
  const std::string setting = "settings=" + settings_file_;
  const char* const settings[] = {"manage_keys=false",
                                  settings_file_.empty() ? nullptr : setting.c_str(), nullptr};
  const capi::SharedHandle opened = capi::Open(settings);
  const capi::ForkLock lock;
  if (handle_ == nullptr) handle_ = opened;
  return handle_;
}

void Provider::Raise(sigmill_status reason, const char* format, ...) const {
  va_list arguments;
  va_start(arguments, format);
  new_error_(core_);
  set_error_(core_, reason, format, arguments);
  va_end(arguments);
}

}  // namespace sigmill::provider

extern "C" int OSSL_provider_init(const OSSL_CORE_HANDLE* core, const OSSL_DISPATCH* from_core,
                                  const OSSL_DISPATCH** functions, void** provider) {
  try {
    *provider = new sigmill::provider::Provider(core, from_core);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  *functions = sigmill::provider::kProviderFunctions;
  return 1;
}
