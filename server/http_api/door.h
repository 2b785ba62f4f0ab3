// The two HTTP APIs. A door only translates: a request into the steps of a Call, and the
// outcome into a reply.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/status.h"
#include "server/http/exchange.h"

namespace sigmill::server {

struct ApiReply;

// A handler admits the call and adds its items. What it returns makes the reply, once they are
// done.
using MakeReply = std::function<ApiReply()>;
using HttpHandler = std::function<absl::StatusOr<MakeReply>(Call&, const HttpRequest&)>;

struct ApiReply {
  unsigned status = 200;
  std::string body = {};
  std::map<std::string, std::string> headers = {};
  HttpHandler next_handler = {};  // in place of all that: the request needs another call
};

// As Call::BuildReply.
inline absl::StatusOr<MakeReply> BuildReply(Call& call, size_t bytes, MakeReply build) {
  auto reply = std::make_shared<ApiReply>();
  SIGMILL_RETURN_IF_ERROR(
      call.BuildReply(bytes, [reply, build = std::move(build)] { *reply = build(); }));
  return [reply] { return std::move(*reply); };
}

struct HttpRoute {
  // For a request that is refused, once it is known who has sent it.
  static HttpRoute Refusing(const absl::Status& why) {
    return {Method::kHttpOther,
            [why](Call& /*call*/, const HttpRequest& /*request*/) { return why; }};
  }

  Method method;
  HttpHandler handle;

  // In place of a call, for a question that anyone may ask about the server's health.
  ApiReply (*probe)(bool serving) = nullptr;
};

struct HttpDoor {
  const char* content_type;
  size_t body_bytes;     // at most
  bool auth_needs_body;  // so its credentials can be read only with the body
  HttpRoute (*route)(const HttpRequest&);
  void (*read_credentials)(const HttpRequest&, Origin&);
  ApiReply (*refusal)(const absl::Status&);
};

// Vault's and OpenBao's Transit engine.
extern const HttpDoor kTransitDoor;

// The signing subset of AWS KMS.
extern const HttpDoor kAwsDoor;

}  // namespace sigmill::server
