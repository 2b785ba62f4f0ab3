#include <openssl/rand.h>

#include "base/json.h"
#include "base/openssl.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/files/output_file.h"
#include "cli/flags/values.h"
#include "cli/terminal/log.h"
#include "keys/files.h"

namespace sigmill::cli {
namespace {

class TokenCommand final : public Command {
 public:
  explicit TokenCommand(CLI::App& parent)
      : Command(parent, "token", "Make a bearer token, and print its line for the configuration",
                {"sigmill token ci.token"}) {
    AddText(app_, "file", file_, "FILE", "A new file for the token")->required();
    app_.add_flag("--access-key", access_key_,
                  "Make an access key for AWS's SDKs; the file gets its secret");
  }

  // Several PKCS#11 clients cut a PIN at 32 characters, which leaves 144 random bits. With those
  // behind it, a token's plain hash is as good as a slow one.
  absl::StatusOr<Exit> Run() override {
    if (file_ == "-") return absl::InvalidArgumentError("the token needs a file");
    Secret<Seed> random{};
    if (RAND_priv_bytes(random.data(), kSeedBytes) != 1) {
      return absl::InternalError("the random number generator failed");
    }
    const std::string token =
        "sigmill_" + Base64Url(Bytes(random).first(access_key_ ? kSeedBytes : 18));
    SIGMILL_RETURN_IF_ERROR(keys::WriteNewFile(file_, AsBytes(token + "\n")));
    Say((access_key_ ? "the secret is in " : "the token is in ") + file_ +
        "; this line goes under the server's [caller.NAME]");
    const std::string hash = Hex(Sha256(AsBytes(token)));
    const std::string id = "SIGMILL" + absl::AsciiStrToUpper(hash.substr(0, 13));
    SIGMILL_RETURN_IF_ERROR(
        Print(access_key_ ? "access_keys = [{ id = \"" + id + "\", secret_file = " +
                                JsonString(std::filesystem::absolute(file_).string()) + " }]\n"
                          : "tokens = [{ sha256 = \"" + hash + "\" }]\n"));
    return Exit::kOk;
  }

 private:
  std::string file_;
  bool access_key_ = false;
};

}  // namespace

std::unique_ptr<Command> NewToken(CLI::App& parent) {
  return std::make_unique<TokenCommand>(parent);
}

}  // namespace sigmill::cli
