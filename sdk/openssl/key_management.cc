// Keys as OpenSSL handles them. One from a file comes and goes through Import and Export, so
// OpenSSL's own decoders and encoders serve for it.
#include <vector>

#include "mldsa/secret.h"
#include "sdk/openssl/provider.h"

namespace sigmill::provider {
namespace {

constexpr char kSeedParameter[] = "seed";
constexpr char kCategoryParameter[] = "security-category";

KeyData& KeyAt(const void* key) { return *static_cast<KeyData*>(const_cast<void*>(key)); }
bool Selects(int selection, int part) { return (selection & part) != 0; }

template <Algorithm Set>
void* NewKey(void* provider) {
  return new (std::nothrow) KeyData{*static_cast<Provider*>(provider), Set};
}

void FreeKey(void* key) { delete static_cast<KeyData*>(key); }

// The reference is PassKey's.
void* Load(const void* reference, size_t size) {
  return size == sizeof(KeyData) ? new (std::nothrow) KeyData(KeyAt(reference)) : nullptr;
}

void* Duplicate(const void* from, int selection) {
  KeyData copy = KeyAt(from);
  return copy.provider.Guarded([&] {
    if (!Selects(selection, OSSL_KEYMGMT_SELECT_KEYPAIR)) copy.material = nullptr;
    if (copy.material && !Selects(selection, OSSL_KEYMGMT_SELECT_PRIVATE_KEY)) {
      const Bytes bytes = capi::FromC(copy.material->info->public_key);
      copy.material = KeyMaterial::InMemory(capi::ImportKey(copy.algorithm, {}, {}, bytes));
    }
    return new KeyData(copy);
  });
}

int Has(const void* key, int selection) {
  if (key == nullptr) return 0;
  const KeyMaterial* const material = KeyAt(key).material.get();
  if (Selects(selection, OSSL_KEYMGMT_SELECT_PRIVATE_KEY)) return material && material->signer;
  return material != nullptr || !Selects(selection, OSSL_KEYMGMT_SELECT_PUBLIC_KEY);
}

// A key's parts have been checked against each other as it came in.
int Validate(const void* key, int selection, int /*depth*/) { return Has(key, selection); }

int Match(const void* first, const void* second, int selection) {
  const KeyData& a = KeyAt(first);
  const KeyData& b = KeyAt(second);
  if (a.algorithm != b.algorithm) return 0;
  if (!Selects(selection, OSSL_KEYMGMT_SELECT_KEYPAIR)) return 1;
  return a.material && b.material &&
         std::ranges::equal(capi::FromC(a.material->info->public_key),
                            capi::FromC(b.material->info->public_key));
}

int Import(void* into, int selection, const OSSL_PARAM* parameters) {
  KeyData& key = KeyAt(into);
  return key.provider.Guarded([&] {
    if (!Selects(selection, OSSL_KEYMGMT_SELECT_KEYPAIR)) return;
    const auto part = [&](const char* name, bool wanted) {
      return wanted ? OctetsIn(parameters, name).value_or(Bytes()) : Bytes();
    };
    const bool secret = Selects(selection, OSSL_KEYMGMT_SELECT_PRIVATE_KEY);
    key.material = KeyMaterial::InMemory(capi::ImportKey(
        key.algorithm, part(kSeedParameter, secret), part(OSSL_PKEY_PARAM_PRIV_KEY, secret),
        part(OSSL_PKEY_PARAM_PUB_KEY, true)));
  });
}

// Those that it has, by name.
std::vector<std::pair<const char*, sigmill_bytes>> PartsOf(const KeyData& key, bool secret) {
  if (key.material == nullptr) return {};
  const sigmill_key_info& info = *key.material->info;
  std::vector<std::pair<const char*, sigmill_bytes>> parts = {
      {OSSL_PKEY_PARAM_PUB_KEY, info.public_key}};
  if (secret && info.seed.size > 0) parts.emplace_back(kSeedParameter, info.seed);
  if (secret && info.private_key.size > 0) {
    parts.emplace_back(OSSL_PKEY_PARAM_PRIV_KEY, info.private_key);
  }
  return parts;
}

// OpenSSL first tries to move a key to its own provider. For one whose private half is not here
// that must fail, and quietly, so that it comes back to sign with this one.
int Export(void* from, int selection, OSSL_CALLBACK* callback, void* argument) {
  const KeyData& key = KeyAt(from);
  const bool secret = Selects(selection, OSSL_KEYMGMT_SELECT_PRIVATE_KEY);
  if (key.material == nullptr || !Selects(selection, OSSL_KEYMGMT_SELECT_KEYPAIR)) return 0;
  if (secret && key.material->signer && key.material->info->private_key.size == 0) return 0;
  return key.provider.Guarded([&] {
    std::vector<OSSL_PARAM> parameters;
    for (const auto& [name, bytes] : PartsOf(key, secret))
      parameters.push_back(Octets(name, bytes));
    parameters.push_back(OSSL_PARAM_END);
    return callback(parameters.data(), argument);
  });
}

const OSSL_PARAM kKeyParameters[] = {
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, nullptr),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, nullptr),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, nullptr),
    OSSL_PARAM_int(kCategoryParameter, nullptr),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, nullptr, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, nullptr, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, nullptr, 0),
    OSSL_PARAM_octet_string(kSeedParameter, nullptr, 0),
    OSSL_PARAM_END};

// The list from that one on.
const OSSL_PARAM* KeyParametersFrom(const char* name) {
  return OSSL_PARAM_locate_const(kKeyParameters, name);
}

const OSSL_PARAM* KeyGettable(void* /*provider*/) { return kKeyParameters; }

const OSSL_PARAM* PartTypes(int selection) {
  if (!Selects(selection, OSSL_KEYMGMT_SELECT_KEYPAIR)) return nullptr;
  return KeyParametersFrom(OSSL_PKEY_PARAM_PUB_KEY);
}

int GetKeyParameters(void* of, OSSL_PARAM* asked) {
  const KeyData& key = KeyAt(of);
  return key.provider.Guarded([&] {
    WithParams(key.algorithm, [&]<class P>(P) {
      constexpr std::array kCategories = {2, 3, 5};
      SetParameter(asked, OSSL_PKEY_PARAM_BITS, OSSL_PARAM_set_int, 8 * P::kPublicKeyBytes);
      SetParameter(asked, OSSL_PKEY_PARAM_SECURITY_BITS, OSSL_PARAM_set_int, P::kLambda);
      SetParameter(asked, OSSL_PKEY_PARAM_MAX_SIZE, OSSL_PARAM_set_int, P::kSignatureBytes);
      SetParameter(asked, kCategoryParameter, OSSL_PARAM_set_int,
                   kCategories[static_cast<size_t>(key.algorithm)]);
    });
    SetParameter(asked, OSSL_PKEY_PARAM_MANDATORY_DIGEST, OSSL_PARAM_set_utf8_string, "");  // none
    for (const auto& [name, bytes] : PartsOf(key, true)) {
      SetParameter(asked, name, OSSL_PARAM_set_octet_string, bytes.data, bytes.size);
    }
  });
}

struct Generator {
  KeyData key;
  bool makes_pair;
  std::optional<SecretBytes> seed = {};
};

int SetGeneratorParameters(void* context, const OSSL_PARAM* parameters) {
  auto& generator = *static_cast<Generator*>(context);
  return generator.key.provider.Guarded([&] {
    if (const auto seed = OctetsIn(parameters, kSeedParameter)) {
      generator.seed.emplace(seed->begin(), seed->end());
    }
  });
}

const OSSL_PARAM* GeneratorSettable(void* /*context*/, void* /*provider*/) {
  return KeyParametersFrom(kSeedParameter);
}

template <Algorithm Set>
void* NewGenerator(void* provider, int selection, const OSSL_PARAM* parameters) {
  std::unique_ptr<Generator> generator(new (std::nothrow) Generator{
      {*static_cast<Provider*>(provider), Set}, Selects(selection, OSSL_KEYMGMT_SELECT_KEYPAIR)});
  const bool made = generator && SetGeneratorParameters(generator.get(), parameters) == 1;
  return made ? generator.release() : nullptr;
}

void* Generate(void* context, OSSL_CALLBACK* /*progress*/, void* /*argument*/) {
  const auto& generator = *static_cast<Generator*>(context);
  KeyData key = generator.key;
  return key.provider.Guarded([&] {
    if (!generator.makes_pair) return new KeyData(key);
    key.material = KeyMaterial::InMemory(
        generator.seed ? capi::ImportKey(key.algorithm, *generator.seed, {}, {})
                       : capi::GenerateKey(key.algorithm));
    return new KeyData(key);
  });
}

void FreeGenerator(void* context) { delete static_cast<Generator*>(context); }

template <Algorithm Set>
const OSSL_DISPATCH kKeyFunctions[] = {
    Entry<OSSL_FUNC_keymgmt_new_fn>(OSSL_FUNC_KEYMGMT_NEW, NewKey<Set>),
    Entry<OSSL_FUNC_keymgmt_free_fn>(OSSL_FUNC_KEYMGMT_FREE, FreeKey),
    Entry<OSSL_FUNC_keymgmt_load_fn>(OSSL_FUNC_KEYMGMT_LOAD, Load),
    Entry<OSSL_FUNC_keymgmt_dup_fn>(OSSL_FUNC_KEYMGMT_DUP, Duplicate),
    Entry<OSSL_FUNC_keymgmt_has_fn>(OSSL_FUNC_KEYMGMT_HAS, Has),
    Entry<OSSL_FUNC_keymgmt_validate_fn>(OSSL_FUNC_KEYMGMT_VALIDATE, Validate),
    Entry<OSSL_FUNC_keymgmt_match_fn>(OSSL_FUNC_KEYMGMT_MATCH, Match),
    Entry<OSSL_FUNC_keymgmt_import_fn>(OSSL_FUNC_KEYMGMT_IMPORT, Import),
    Entry<OSSL_FUNC_keymgmt_import_types_fn>(OSSL_FUNC_KEYMGMT_IMPORT_TYPES, PartTypes),
    Entry<OSSL_FUNC_keymgmt_export_fn>(OSSL_FUNC_KEYMGMT_EXPORT, Export),
    Entry<OSSL_FUNC_keymgmt_export_types_fn>(OSSL_FUNC_KEYMGMT_EXPORT_TYPES, PartTypes),
    Entry<OSSL_FUNC_keymgmt_get_params_fn>(OSSL_FUNC_KEYMGMT_GET_PARAMS, GetKeyParameters),
    Entry<OSSL_FUNC_keymgmt_gettable_params_fn>(OSSL_FUNC_KEYMGMT_GETTABLE_PARAMS, KeyGettable),
    Entry<OSSL_FUNC_keymgmt_gen_init_fn>(OSSL_FUNC_KEYMGMT_GEN_INIT, NewGenerator<Set>),
    Entry<OSSL_FUNC_keymgmt_gen_set_params_fn>(OSSL_FUNC_KEYMGMT_GEN_SET_PARAMS,
                                               SetGeneratorParameters),
    Entry<OSSL_FUNC_keymgmt_gen_settable_params_fn>(OSSL_FUNC_KEYMGMT_GEN_SETTABLE_PARAMS,
                                                    GeneratorSettable),
    Entry<OSSL_FUNC_keymgmt_gen_fn>(OSSL_FUNC_KEYMGMT_GEN, Generate),
    Entry<OSSL_FUNC_keymgmt_gen_cleanup_fn>(OSSL_FUNC_KEYMGMT_GEN_CLEANUP, FreeGenerator),
    {}};

}  // namespace

std::shared_ptr<const KeyMaterial> KeyMaterial::InMemory(const capi::SharedKey& key) {
  const capi::SharedInfo info = capi::Describe(key);
  return std::make_shared<KeyMaterial>(
      KeyMaterial{info, info->private_key.size > 0 ? key : nullptr, key});
}

const OSSL_DISPATCH* KeyManagement(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return &kKeyFunctions<P::kAlgorithm>[0]; });
}

}  // namespace sigmill::provider
