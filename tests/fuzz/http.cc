// A real server's HTTP API on a Unix socket. An input is what a client sends: its header, and
// after an empty line its body, whose length is filled in.
#include <sys/socket.h>
#include <sys/un.h>

#include "absl/strings/str_cat.h"
#include "keys/directory/change.h"
#include "server/server.h"
#include "tests/fuzz/target.h"

namespace sigmill::fuzz {
namespace {

constexpr char kApiSocket[] =
    "http-server/api";  // in the working folder, so that the path is short

std::vector<std::string> HttpSeeds() {
  std::vector<std::string> seeds;
  for (
      const auto& [line, body] : std::initializer_list<std::pair<const char*, const char*>>{
          {"POST /v1/transit/sign/k",
           R"({"input":"YQ==","key_version":"1","marshaling_algorithm":"jws"})"},
          {"PUT /v1/transit/sign/k/sha2-256",
           R"({"prehashed":true,"batch_input":[{"input":"","reference":"r"},{}]})"},
          {"POST /v1/transit/verify/k",
           R"({"batch_input":[{"input":"","signature":"vault:v1:YQ=="},{"input":"","signature":"vault:v2:"}]})"},
          {"POST /v1/transit/keys/n", R"({"type":"ml-dsa","parameter_set":44,"derived":false})"},
          {"GET /v1/transit/keys?list=true", ""},
          {"GET /v1/transit/keys/k", ""},
          {"GET /v1/transit/export/public-key/k/latest", ""}}) {
    seeds.push_back(absl::StrCat(line, " HTTP/1.1\r\nX-Vault-Token: a\r\n\r\n", body));
  }
  for (
      const auto& [action, body] : std::initializer_list<std::pair<const char*, const char*>>{
          {"Sign", R"({"KeyId":"alias/k","Message":"YQ==","SigningAlgorithm":"ML_DSA_SHAKE_256"})"},
          {"Verify",
           R"({"KeyId":"k:v1","Message":"YQ==","Signature":"YQ==","SigningAlgorithm":"ML_DSA_SHAKE_256"})"},
          {"DescribeKey", R"({"KeyId":"arn:aws:kms:r:000000000000:key/k:v2"})"},
          {"ListAliases", R"({"KeyId":"k","Limit":1,"Marker":"after/a"})"}}) {
    seeds.push_back(absl::StrCat(
        "POST / HTTP/1.1\r\nHost: h\r\nX-Amz-Date: 20300131T235959Z\r\nX-Amz-Target: TrentService.",
        action,
        "\r\nAuthorization: AWS4-HMAC-SHA256 Credential=a/20300131/r/kms/aws4_request, "
        "SignedHeaders=host;x-amz-date;x-amz-target, Signature=00\r\n\r\n",
        body));
  }
  return seeds;
}

std::string ReplyTo(std::string_view input) {
  std::string request(input);
  if (const size_t end = request.find("\r\n\r\n"); end != std::string::npos) {
    request.insert(end, absl::StrCat("\r\nContent-Length: ", request.size() - end - 4));
  }
  const Descriptor connection(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address = {AF_UNIX, {}};
  std::ranges::copy(kApiSocket, address.sun_path);
  Require(connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0,
          "it accepts");
  send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL);
  shutdown(connection.get(), SHUT_WR);
  std::string reply;
  std::array<char, 4096> piece{};
  for (ssize_t got = 0; (got = connection.Read(piece.data(), piece.size())) > 0;)
    reply.append(piece.data(), got);
  return reply;
}

}  // namespace

// It has no callers, so that requests get past SigV4, which is parsed all the same.
Target Http() {
  std::filesystem::remove_all("http-server");
  for (const auto kind : {keys::Change::Kind::kCreate, keys::Change::Kind::kRotate}) {
    Require(
        keys::Apply({kind, "k", 0, Algorithm::kMlDsa44}, "http-server", {.create_directory = true})
            .ok(),
        "a key");
  }
  const std::shared_ptr<server::Server> running = *server::Server::Start(*server::ParseConfig(
      absl::StrCat("keys = 'http-server'\nhttp = '127.0.0.1:0'\nlisten = "
                   "'unix:http-server/grpc'\napi = 'unix:",
                   kApiSocket, "'\n[engine]\nthreads = 1\n[audit]\nfile = '/dev/null'\n"),
      ""));
  return {HttpSeeds(), [running](std::string_view input) {
            const std::string reply = ReplyTo(input);
            Require(input.empty() || (reply.starts_with("HTTP/1.1 ") && reply[9] != '5'), reply);
          }};
}

}  // namespace sigmill::fuzz
