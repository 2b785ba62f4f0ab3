// OpenSSL's own reader refuses indented blocks, bare CRs and a byte order mark.
#include "keys/formats/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "keys/formats/der.h"

namespace sigmill::keys {
namespace {

constexpr size_t npos = std::string_view::npos;

SecretBytes WithoutSpace(std::string_view text) {
  SecretBytes bare;
  bare.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) == "\\n" || text.substr(i, 2) == "\\r") {
      ++i;
    } else if (!absl::ascii_isspace(text[i])) {
      bare.push_back(text[i]);
    }
  }
  return bare;
}

std::optional<SecretBytes> SecretFromHex(SecretBytes text) {
  if (AsText(text).starts_with("0x")) text.erase(text.begin(), text.begin() + 2);
  SecretBytes bytes(text.size() / 2);
  size_t size = 0;
  if (std::ranges::count(text, 0) > 0) return std::nullopt;
  text.push_back(0);
  const bool hex =
      OPENSSL_hexstr2buf_ex(bytes.data(), bytes.size(), &size, AsText(text).data(), ':') == 1;
  ERR_clear_error();
  bytes.resize(size);
  return hex ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace

std::optional<SecretBytes> SecretFromBase64(Bytes text) {
  std::optional<std::string> decoded = FromBase64(AsText(text));
  if (!decoded) return std::nullopt;
  SecretBytes bytes(decoded->begin(), decoded->end());
  Wipe(decoded->data(), decoded->size());
  return bytes;
}

absl::StatusOr<std::vector<PemBlock>> ParsePem(Bytes input) {
  constexpr std::string_view kBegin = "-----BEGIN ";
  constexpr std::string_view kDashes = "-----";
  const std::string_view text = AsText(input);
  std::vector<PemBlock> blocks;
  for (size_t at = 0; (at = text.find(kBegin, at)) != npos;) {
    at += kBegin.size();
    const size_t dashes = text.find(kDashes, at);
    const std::string label(text.substr(at, std::min<size_t>(dashes - at, 64)));
    at = dashes == npos ? npos : text.find("-----END " + label, dashes + kDashes.size());
    if (at == npos) return Invalid("its PEM block is cut off or damaged");
    const size_t body = dashes + kDashes.size();
    blocks.push_back({label, SecretFromBase64(WithoutSpace(text.substr(body, at - body)))});
  }
  return blocks;
}

SecretBytes Pem(const char* label, Bytes contents) {
  const Bio output(BIO_new(BIO_s_secmem()));
  PEM_write_bio(output.get(), label, "", contents.data(), static_cast<int>(contents.size()));
  char* text = nullptr;
  const auto size = BIO_get_mem_data(output.get(), &text);
  return {text, text + size};
}

absl::StatusOr<SecretBytes> WithoutTextEncoding(Bytes input) {
  const SecretBytes bare = WithoutSpace(WithoutBom(AsText(input)));
  if (bare.empty()) return Invalid("the file is empty");
  if (auto bytes = SecretFromHex(bare)) return *std::move(bytes);
  if (auto bytes = SecretFromBase64(bare)) return *std::move(bytes);
  return SecretBytes(input.begin(), input.end());
}

bool IsTextForm(Bytes input) {
  return AsText(input).find("-----BEGIN ") != npos || AsJson(input).has_value();
}

absl::Status CheckNotWide(Bytes input) {
  if (!IsWideText(AsText(input))) return absl::OkStatus();
  return Invalid("it is in UTF-16 or UTF-32; convert it to UTF-8");
}

std::optional<std::string_view> AsJson(Bytes input) {
  const std::string_view text = WithoutBom(AsText(input));
  const size_t brace = text.find_first_not_of(" \t\r\n");
  const bool named = text.find(R"("kty")") != npos || text.find(R"("keys")") != npos;
  if (brace == npos || text[brace] != '{' || !named) return std::nullopt;
  return text;
}

}  // namespace sigmill::keys
