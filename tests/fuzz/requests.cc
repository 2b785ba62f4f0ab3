// A real server on a Unix socket. An input's first byte chooses the method and the token, and the
// rest is the request as it is on the wire.
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "base/text.h"
#include "keys/directory/editor.h"
#include "kms/service.pb.h"
#include "server/core/method.h"
#include "server/server.h"
#include "sigmill/v1/signer.pb.h"
#include "tests/fuzz/target.h"

namespace sigmill::fuzz {
namespace {

using server::kMethodNames;
using server::Method;

constexpr uint8_t kStranger = 0x80;

std::string Seed(Method method, const google::protobuf::Message& request) {
  return static_cast<char>(method) + request.SerializeAsString();
}

std::vector<std::string> Seeds() {
  v1::SignBatchRequest batch;
  batch.set_key("k");
  batch.add_items()->set_message("m");
  batch.add_items()->set_mu(std::string(64, 'u'));
  v1::Item& item = *batch.add_items();
  item.set_id("id");
  item.set_context("c");
  item.mutable_prehash()->set_hash("SHA2-256");
  item.mutable_prehash()->set_digest(std::string(32, 'd'));
  v1::VerifyBatchRequest verify;
  verify.set_key("p");
  *verify.add_items()->mutable_item() = item;
  std::vector<std::string> seeds = {
      Seed(Method::kVerifyBatch, verify), Seed(Method::kSignStream, batch),
      Seed(Method::kSignBatch, batch), Seed(Method::kListKeys, v1::ListKeysRequest())};
  v1::SignPackedRequest packed;
  packed.set_key("k");
  packed.set_context("c");
  packed.set_messages("onethree");
  for (const uint32_t length : {3, 0, 5}) packed.add_lengths(length);
  seeds.push_back(Seed(Method::kSignPacked, packed));
  v1::SignJwtRequest tokens;
  tokens.set_key("k");
  tokens.add_claims(R"({"iss":"me","exp":1,"aud":["a"]})");
  seeds.push_back(Seed(Method::kSignJwt, tokens));
  batch.mutable_items()->DeleteSubrange(0, 2);  // one item, which is also a SignRequest
  for (const Method method : {Method::kSign, Method::kVerify, Method::kGetPublicKey,
                              Method::kRotateKey, Method::kDescribeKeys}) {
    seeds.push_back(Seed(method, batch));
  }

  namespace kms = google::cloud::kms::v1;
  kms::ListCryptoKeyVersionsRequest list;
  list.set_parent("projects/p/locations/l/keyRings/r/cryptoKeys/k");
  seeds.push_back(Seed(Method::kKmsGetCryptoKey, list));
  list.set_filter("state=ENABLED");
  list.set_page_token("1");
  seeds.push_back(Seed(Method::kKmsListCryptoKeyVersions, list));
  kms::AsymmetricSignRequest sign;
  sign.set_name(list.parent() + "/cryptoKeyVersions/1");
  for (const Method method : {Method::kKmsGetPublicKey, Method::kKmsGetCryptoKeyVersion}) {
    seeds.push_back(Seed(method, sign));
  }
  sign.mutable_data_crc32c()->set_value(0);
  seeds.push_back(Seed(Method::kKmsAsymmetricSign, sign));
  return seeds;
}

// As a stream of one request, which suits every method.
grpc::Status Send(grpc::GenericStub& stub, std::string name, const char* token,
                  std::string_view request) {
  const bool manages = name.ends_with("Key") && name != "GetPublicKey";
  name = name.starts_with("kms.") ? "/google.cloud.kms.v1.KeyManagementService/" + name.substr(4)
         : manages                ? "/sigmill.v1.Keys/" + name
                                  : "/sigmill.v1.Signer/" + name;
  grpc::ClientContext context;
  context.AddMetadata("authorization", std::string("Bearer ") + token);
  grpc::CompletionQueue events;
  const auto done = [&] {
    void* tag = nullptr;
    bool ok = false;
    return events.Next(&tag, &ok) && ok;
  };
  const auto call = stub.PrepareCall(&context, name, &events);
  call->StartCall(&context);
  done();
  const grpc::Slice wire{std::string(request)};
  call->WriteLast(grpc::ByteBuffer(&wire, 1), {}, &context);
  done();
  grpc::ByteBuffer reply;
  do call->Read(&reply, &context);
  while (done());
  grpc::Status status;
  call->Finish(&status, &context);
  done();
  return status;
}

}  // namespace

Target Requests() {
  const std::string folder = "requests-server";  // in the working folder, so that the path is short
  std::filesystem::remove_all(folder);
  for (const char* name : {"k", "p"}) {
    Require(keys::KeyEditor::Open(folder, name, {}, true)
                ->Create(**keys::Generate(Algorithm::kMlDsa44))
                .ok(),
            "a key");
  }
  const std::string address = "unix:" + folder + "/socket";
  server::Config config = *server::ParseConfig(
      "kms = true\nmanage_keys = true\nhttp = '127.0.0.1:0'\nlisten = '" + address + "'\nkeys = '" +
          folder +
          "'\n[engine]\nthreads = 1\n[audit]\nfile = '/dev/null'\ndigests = true\n"
          "[key.p]\ncontext = 'c'\nmode = 'prehash'\ndeterministic = false\n"
          "[caller.a]\nmanage = ['p']\nsign = ['*']\nsign_mu = ['k']\nverify = ['*']\npublic_key = "
          "['k']\n"
          "tokens = [{ sha256 = '" +
          Hex(Sha256(AsBytes("a"))) +
          "' }]\n"
          "[caller.b]\ntokens = [{ sha256 = '" +
          Hex(Sha256(AsBytes("b"))) + "' }]\n",
      "");
  const std::shared_ptr<server::Server> running = *server::Server::Start(config);
  const auto stub = std::make_shared<grpc::GenericStub>(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  return {Seeds(), [running, stub](std::string_view input) {
            if (input.empty()) return;
            const bool stranger = (input[0] & kStranger) != 0;
            constexpr size_t kGrpcMethods = static_cast<size_t>(Method::kTransitSign);
            const std::string name = kMethodNames[(input[0] & (kStranger - 1)) % kGrpcMethods];
            const grpc::Status status = Send(*stub, name, stranger ? "b" : "a", input.substr(1));
            for (const auto code :
                 {grpc::INTERNAL, grpc::UNKNOWN, grpc::UNAVAILABLE, grpc::UNIMPLEMENTED}) {
              Require(status.error_code() != code, status.error_message());
            }
            Require(!stranger || !status.ok() || name == "ListKeys" || name == "DescribeKeys",
                    "a caller without permissions gets nothing");
          }};
}

}  // namespace sigmill::fuzz
