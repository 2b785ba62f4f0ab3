#include "cli/manifest/statement.h"

#include <openssl/crypto.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace sigmill::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr char kVersion[] = "https://in-toto.io/Statement/v1";
constexpr char kPredicate[] = "urn:sigmill:manifest:2";

absl::Status TooLarge() {
  return absl::InvalidArgumentError("a statement may have 64 MiB; use a manifest without --dsse");
}

absl::StatusOr<std::string> Convert(const Json& statement) {
  if (statement.at("_type") != kVersion)
    return absl::InvalidArgumentError("it is not an in-toto statement of version 1");
  const bool ours = statement.at("predicateType") == kPredicate;
  std::string text(ours ? kManifestHeader : "");
  std::map<std::string, Kind> kinds;
  for (const Json& entry : ours ? statement.at("predicate").at("entries") : Json::array()) {
    const Kind kind = {entry.at("kind"), entry.value("target", "")};
    const std::string name = entry.at("name");
    kind.is_file() ? void(kinds[name] = kind) : AddManifestEntry(text, name, kind, {});
  }
  for (const Json& subject : statement.at("subject")) {
    const std::string name = subject.at("name");
    const std::string digits = subject.at("digest").value("sha512", "");
    Sha512 digest{};
    if (digits.size() != 2 * digest.size() ||
        OPENSSL_hexstr2buf_ex(digest.data(), digest.size(), nullptr, digits.c_str(), 0) != 1) {
      return absl::InvalidArgumentError("its subject " + Quoted(name) + " has no sha512 digest");
    }
    AddManifestEntry(text, name, kinds.contains(name) ? kinds[name] : Kind(), digest);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> StatementOf(const Tree& tree) {
  Json subjects = Json::array();
  Json entries = Json::array();
  for (const Tree::File& file : tree.files) {
    const Kind& kind = file.kind;
    if (kind.is_file())
      subjects.push_back({{"name", file.path}, {"digest", {{"sha512", Hex(file.digest)}}}});
    if (!kind.words.empty()) entries.push_back({{"name", file.path}, {"kind", kind.words}});
    if (kind.words == "link") entries.back()["target"] = kind.target;
  }
  try {
    std::string text = Json{{"_type", kVersion},
                            {"subject", std::move(subjects)},
                            {"predicateType", kPredicate},
                            {"predicate", {{"entries", std::move(entries)}}}}
                           .dump();
    if (text.size() > kMaxStatementBytes) return TooLarge();
    return text;
  } catch (const Json::type_error&) {
    return absl::InvalidArgumentError(
        "a name or a link's target is not UTF-8, so JSON cannot hold it; leave out --dsse");
  }
}

absl::StatusOr<std::string> ManifestOfStatement(std::string_view statement) {
  if (statement.size() > kMaxStatementBytes) return TooLarge();
  try {
    return Convert(Json::parse(statement));
  } catch (const Json::exception&) {
    return absl::InvalidArgumentError(
        "its payload is not an in-toto statement whose subjects have names");
  }
}

}  // namespace sigmill::cli
