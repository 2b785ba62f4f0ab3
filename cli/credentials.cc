#include "cli/credentials.h"

#include <openssl/rand.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "base/openssl.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/log.h"
#include "cli/output.h"
#include "keys/files.h"

namespace sigmill::cli {
namespace {

absl::StatusOr<std::string> ReadPem(const std::string& file) {
  if (file.empty()) return "";
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes text, keys::ReadSmallFile(file, size_t{1} << 20));
  if (AsText(text).find("-----BEGIN ") != std::string_view::npos) return std::string(AsText(text));
  return absl::InvalidArgumentError(file + " is not in PEM");
}

}  // namespace

absl::StatusOr<client::Options> ServerOptions(const Arguments& arguments) {
  client::Options options = arguments.server;
  options.on_delay = Say;
  SIGMILL_ASSIGN_OR_RETURN(options.ca, ReadPem(arguments.ca_file));
  SIGMILL_ASSIGN_OR_RETURN(options.certificate, ReadPem(arguments.certificate_file));
  SIGMILL_ASSIGN_OR_RETURN(options.private_key, ReadPem(arguments.private_key_file));
  if (!arguments.token_file.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes token, keys::ReadFirstLine(arguments.token_file));
    options.token = AsText(token);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  } else if (const char* const token = std::getenv("SIGMILL_TOKEN")) {
    options.token = token;
  }
  absl::StripAsciiWhitespace(&options.token);
  return options;
}

// With 256 random bits behind it, a token's plain hash is as good as a slow one.
absl::StatusOr<Exit> NewToken(const Arguments& arguments) {
  if (arguments.token_file == "-") return absl::InvalidArgumentError("the token needs a file");
  Secret<Seed> random{};
  if (RAND_priv_bytes(random.data(), kSeedBytes) != 1) {
    return absl::InternalError("the random number generator failed");
  }
  const std::string token = "sigmill_" + Base64Url(random);
  SIGMILL_RETURN_IF_ERROR(keys::WriteNewFile(arguments.token_file, AsBytes(token + "\n")));
  Say("the token is in " + arguments.token_file +
      "; this line goes under the server's [caller.NAME]");
  SIGMILL_RETURN_IF_ERROR(
      Print("tokens = [{ sha256 = \"" + Hex(Sha256(AsBytes(token))) + "\" }]\n"));
  return Exit::kOk;
}

}  // namespace sigmill::cli
