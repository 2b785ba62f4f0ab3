#include "keys/formats/firmware_key.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cpu_fallback/reference/scheme.h"
#include "keys/formats/public_key.h"

namespace sigmill::keys {
namespace {

std::string CInitializer(const auto& numbers, size_t in_a_line) {
  std::string text = "{";
  for (size_t i = 0; i < numbers.size(); ++i) {
    absl::StrAppend(&text, i % in_a_line == 0 ? "\n    " : " ", int32_t{numbers[i]}, ",");
  }
  return text + "\n}";
}

std::string CIdentifier(std::string_view name) {
  std::string identifier(name);
  std::ranges::replace_if(identifier, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return absl::ascii_isalpha(identifier[0]) ? identifier : "key_" + identifier;
}

}  // namespace

FirmwareKey::FirmwareKey(const PublicKey& key) : hash(HashPublicKey(key.bytes)) {
  WithParams(key.algorithm, [&]<class P>(P) {
    const auto decoded = reference::PkDecode<P>(key.bytes.data());
    const auto a_hat = reference::ExpandA<P>(decoded.rho);
    for (size_t row = 0; row < P::kK; ++row) {
      for (const auto& entry : a_hat[row]) rows.insert(rows.end(), entry.begin(), entry.end());
      const reference::Poly last = reference::Ntt(reference::Poly() - decoded.t1[row]);
      rows.insert(rows.end(), last.begin(), last.end());
    }
  });
}

// The symbol has the parameter set in it, so that a key of another set fails to link.
std::string PublicKeyC(const PublicKey& key, std::string_view name, bool prepared) {
  const std::string algorithm(Name(key.algorithm));
  const std::string set = algorithm.substr(algorithm.size() - 2);
  const std::string stem = CIdentifier(name) + "_mldsa" + set;
  std::string declared =
      absl::StrCat("const uint8_t ", stem, "_public_key[", key.bytes.size(), "]");
  std::string value = CInitializer(key.bytes, 16);
  if (prepared) {
    const FirmwareKey expanded(key);
    declared = absl::StrCat("const sigmill_mldsa", set, "_prepared_key ", stem, "_prepared_key");
    value = absl::StrCat("{", CInitializer(expanded.hash, 16), ", ", CInitializer(expanded.rows, 8),
                         "}");
  }
  return absl::StrCat("/* The ", algorithm, " public key with the thumbprint ", Thumbprint(key),
                      ". */\n#include \"sigmill_embedded.h\"\n\nextern ", declared, ";\n", declared,
                      " = ", value, ";\n");
}

}  // namespace sigmill::keys
