#include "client/options.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "keys/files.h"

namespace sigmill::client {
namespace {

absl::StatusOr<std::string> ReadPem(const std::string& file) {
  if (file.empty()) return "";
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes text, keys::ReadSmallFile(file, size_t{1} << 20));
  if (AsText(text).find("-----BEGIN ") != std::string_view::npos) return std::string(AsText(text));
  return absl::InvalidArgumentError(file + " is not in PEM");
}

}  // namespace

bool CredentialFiles::rereadable() const {
  bool any = false;
  for (const std::string* file : {&ca, &certificate, &private_key, &token}) {
    if (file->empty()) continue;
    std::error_code ignored;
    if (*file == "-" || !std::filesystem::is_regular_file(*file, ignored)) return false;
    any = true;
  }
  return any;
}

absl::Status Options::ReadFiles() {
  SIGMILL_ASSIGN_OR_RETURN(ca, ReadPem(files.ca));
  SIGMILL_ASSIGN_OR_RETURN(certificate, ReadPem(files.certificate));
  SIGMILL_ASSIGN_OR_RETURN(private_key, ReadPem(files.private_key));
  if (!files.token.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes line, keys::ReadFirstLine(files.token));
    token = AsText(line);
  }
  absl::StripAsciiWhitespace(&token);
  return absl::OkStatus();
}

}  // namespace sigmill::client
