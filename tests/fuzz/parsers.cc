#include <sys/mman.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/batch/json_lines.h"
#include "cli/batch/records.h"
#include "cpu_fallback/cpu_backends.h"
#include "keys/formats/jws.h"
#include "keys/formats/jwt.h"
#include "keys/formats/private_key.h"
#include "keys/formats/public_key_forms.h"
#include "keys/formats/signature_forms.h"
#include "server/config/config.h"
#include "tests/fuzz/target.h"

namespace sigmill::fuzz {
namespace {

using keys::Form;
using keys::Format;

std::shared_ptr<const KeyPair> Key(Algorithm algorithm = Algorithm::kMlDsa44) {
  return KeyPair::FromSeed(*NewBestCpuBackend(), algorithm, {1});
}

// One back end's verdict on a signature of the empty message.
class Judge {
 public:
  Judge(std::unique_ptr<CpuBackend> backend, const KeyPair& pair)
      : algorithm_(pair.algorithm()),
        backend_(std::move(backend)),
        worker_(*backend_->NewWorker()),
        key_(*worker_->PrepareVerifyingKey(algorithm_, pair.public_key.bytes)) {
    const auto signing = *worker_->PrepareSigningKey(algorithm_, pair.private_key);
    const Seed rnd = {};
    const SignItem item{signing.get(), {}, rnd.data(), reinterpret_cast<uint8_t*>(good.data())};
    Require(worker_->Sign(algorithm_, {&item, 1}).ok(), "signing");
  }

  bool Accepts(std::string_view signature) {
    VerifyItem item{key_.get(), {}, AsBytes(signature)};
    Require(worker_->Verify(algorithm_, {&item, 1}).ok(), "verifying");
    return item.valid;
  }

 private:
  const Algorithm algorithm_;
  const std::unique_ptr<CpuBackend> backend_;
  const std::unique_ptr<Worker> worker_;
  const std::unique_ptr<VerifyingKey> key_;

 public:
  std::string good = std::string(SignatureBytes(algorithm_), 0);
};

}  // namespace

// Without a passphrase, since an input could ask OpenSSL for any number of iterations.
Target Keys() {
  const auto pair = Key();
  const PublicKey& key = pair->public_key;
  std::vector seeds = {keys::PublicKeyPem(key), keys::PublicKeyDer(key),
                       keys::PublicKeyJwk(key), keys::JwkSet({{pair, &key}}),
                       Hex(pair->seed),         Base64(pair->seed)};
  for (const Form form : {Form::kSeed, Form::kExpanded, Form::kBoth}) {
    for (const Format format : {Format::kPem, Format::kDer, Format::kRaw, Format::kJwk}) {
      if (const auto encoded = keys::EncodePrivateKey(*pair, form, format, {}); encoded.ok()) {
        seeds.emplace_back(AsText(*encoded));
      }
    }
  }
  seeds.emplace_back(
      AsText(*keys::EncodePrivateKey(*pair, Form::kSeed, Format::kDer, SecretBytes{'p'})));
  return {
      seeds, [](std::string_view input) {
        for (const auto& one : keys::ParsePublicKeys(AsBytes(input)).value_or(keys::PublicKeys())) {
          Require(one->bytes.size() == PublicKeyBytes(one->algorithm), "a public key's size");
        }
        const auto found =
            keys::ParsePrivateKey(AsBytes(input), {.algorithm = Algorithm::kMlDsa44});
        if (!found.ok()) return;
        const auto again = keys::ParsePrivateKey(
            *keys::EncodePrivateKey(*found->pair, Form::kExpanded, Format::kPem, {}));
        Require(again.ok() && again->pair->public_key.bytes == found->pair->public_key.bytes,
                "a key that was taken reads back the same");
      }};
}

Target Signatures() {
  std::vector<std::shared_ptr<Judge>> judges;
  std::vector<std::string> seeds;
  for (const Algorithm algorithm : kAlgorithms) {
    for (const std::string_view name : kCpuBackendNames) {
      auto backend = NewCpuBackend(name);
      if (backend.ok()) {
        judges.push_back(std::make_shared<Judge>(*std::move(backend), *Key(algorithm)));
      }
    }
    seeds.push_back(judges.back()->good);
  }
  return {seeds, [judges](std::string_view input) {
            const absl::StatusOr<std::string> read = keys::ParseSignature(input);
            Require(!read.ok() || keys::AlgorithmOfSignature(read->size()), "a signature's size");
            for (const auto& judge : judges) {
              Require(judge->Accepts(input) == (input == judge->good),
                      "only the signature itself verifies");
            }
          }};
}

Target JsonLines() {
  return {{"\xEF\xBB\xBF{\"text\":\"\"}\r\n\n",
           R"({"id":7,"text":"caf\u00e9","context":"c","x":[{"a":null}]})",
           R"({"id":"a","message":"_-8"})", R"({"mu":")" + std::string(86, 'A') + "\"}",
           R"({"id":"1","signature":")" + std::string(4412, 'A') + R"(","key_version":2})",
           R"({"id":"2","error":"e"})", R"({"id":1.5e3,"jws":"a.b.c"})"},
          [](std::string_view input) {
            const Descriptor file(memfd_create("lines", 0));
            Require(file.Write(input) == input.size(), "writing");
            auto lines = *cli::Input::Open("/proc/self/fd/" + std::to_string(file.get()));
            for (auto line = lines.ReadLine(); line.ok() && *line; line = lines.ReadLine()) {
              const std::string& text = (*line)->text;
              cli::Entry entry;
              std::string out;
              const absl::Status fault = cli::JsonLines({}).Parse(text, entry);
              cli::AddVerdictLine(out, text, {.error = fault.ToString()});
              Require(JsonObject::Parse(out).ok() && out.find('\n') == out.size() - 1,
                      "output is one JSON line");

              // With a space at its end, a record cannot take the quick way.
              cli::SignatureRecord quick;
              cli::SignatureRecord slow;
              const bool ok = cli::ParseSignatureRecord(text, false, quick).ok();
              Require(ok == cli::ParseSignatureRecord(text + " ", false, slow).ok() &&
                          (!ok || std::tuple(quick.id, quick.signature.view(), quick.key_version) ==
                                      std::tuple(slow.id, slow.signature.view(), slow.key_version)),
                      "both ways read a record alike");
              cli::ParseSignatureRecord(text, true, slow).IgnoreError();
            }
          }};
}

// The input is tried as a token, and as the header of one, which base64 would hide from the fuzzer.
Target Tokens() {
  const std::vector<uint8_t> signature(MlDsa44::kSignatureBytes, 7);
  const std::string input =
      keys::JwsSigningInput(keys::JwsHeader(Key()->public_key), AsBytes("{}"));
  return {{keys::JwsToken(input, signature), R"({"alg":"ML-DSA-44","crit":["b64"],"kid":"k"})",
           R"({"exp":1e9,"nbf":-5,"iss":"i","aud":["a"]})"},
          [signature](std::string_view text) {
            keys::JwtRules{"i", "a", {}}.CheckAll(text, absl::UnixEpoch()).IgnoreError();
            for (const std::string& token :
                 {std::string(text), keys::JwsToken(Base64Url(AsBytes(text)) + ".", signature)}) {
              const absl::StatusOr<keys::Jws> jws = keys::ParseJws(token);
              Require(!jws.ok() ||
                          token.find(keys::JwsToken(jws->signing_input, AsBytes(jws->signature))) !=
                              std::string::npos,
                      "a token has one spelling");
            }
          }};
}

Target Configuration() {
  const std::string callers =
      "[caller.a]\ncertificates = [\"spiffe://a/b\", \"A.example\"]\nsign = [\"k*\"]\n"
      "signatures_per_second = 5\nburst = 9\ntokens = [{ sha256 = \"" +
      std::string(64, '1') + "\", expires = 2030-01-31T01:02:03+04:00 }]\n";
  return {{"keys = \"k\"\nlisten = \"[::1]:5\"\nhttp = \"unix:/s\"\nkms = true\nallow_insecure = "
           "false\n"
           "[engine]\nbackend = \"auto\"\nthreads = 2\ngpus = [0, 1]\ngpu_min_batch = "
           "4\nverify_after_sign = true\n"
           "[limits]\nqueue_items = 1\nqueue_mib = 2\n[shutdown]\ndrain_seconds = 3\n[audit]\nfile "
           "= \"-\"\n",
           "[tls]\ncertificate = \"c\"\nprivate_key = \"k\"\nclient_ca = \"a\"\n" + callers,
           "[key.\"a.b\"]\ncontext = \"\\u00e9\"\nmode = \"pure\"\ndeterministic = false\njwks = "
           "true\n"},
          [](std::string_view input) {
            const absl::StatusOr<server::Config> config =
                server::ParseConfig(input, "sigmill.toml");
            Require(!config.ok() || config->policy.open == config->policy.callers.empty(),
                    "a caller closes the door");
          }};
}

}  // namespace sigmill::fuzz
