#include "server/http_api/exchange.h"

#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "base/status.h"
#include "server/http_api/door.h"

namespace sigmill::server {
namespace {

absl::Status CheckHeaders(const HttpRequest& request) {
  // Or else any page that a user of this machine opens could reach a server without callers.
  if (request.headers.contains("origin")) {
    return absl::PermissionDeniedError(
        "the request has an Origin header, and web pages are not served");
  }
  if (request.headers.contains("content-encoding") &&
      request.Header("content-encoding") != "identity") {
    return absl::InvalidArgumentError("the body must not be compressed");
  }
  return absl::OkStatus();
}

HttpResponse Respond(const HttpDoor& door, const absl::Status& status, ApiReply reply) {
  if (!status.ok()) {
    reply = door.refusal(status);
    reply.headers["X-Sigmill-Code"] = absl::StatusCodeToString(status.code());
    if (const int64_t wait = Hint(status, kRetryAfterMs).value_or(-1); wait >= 0) {
      reply.headers["Retry-After"] = std::to_string(CeilDiv<int64_t>(wait, 1000));
    }
  }
  reply.headers["Content-Type"] = door.content_type;
  return {reply.status, SharedBytes(std::move(reply.body)), std::move(reply.headers)};
}

// For what anyone may ask. It is neither counted nor logged, since load balancers and verifiers ask
// all the time.
class ProbeExchange final : public HttpExchange {
 public:
  ProbeExchange(absl::Status allowed, HttpResponse response)
      : allowed_(std::move(allowed)), response_(std::move(response)) {}

  absl::Status CheckBodySize(uint64_t body_bytes) override {
    return body_bytes == 0 ? allowed_ : absl::InvalidArgumentError("this path takes no body");
  }
  void OnBody(absl::StatusOr<std::string> body, Write write) override {
    write(body.ok() ? response_ : Respond(kTransitDoor, body.status(), {}));
  }

 private:
  const absl::Status allowed_;
  const HttpResponse response_;
};

class ApiExchange final : public HttpExchange {
 public:
  ApiExchange(Core& core, const HostNames& hosts, HttpExecutor& executor, const Origin& origin,
              HttpRequest request, const HttpDoor& door, HttpRoute route)
      : core_(core),
        hosts_(hosts),
        executor_(executor),
        origin_(std::make_shared<Origin>(origin)),
        request_(std::move(request)),
        door_(door),
        route_(std::move(route)),
        call_(std::in_place, core_, executor_, route_.method, origin_) {}

  // The first call identifies the caller where it can, so an unknown caller's body is never read.
  absl::Status CheckBodySize(uint64_t body_bytes) override;
  void OnBody(absl::StatusOr<std::string> body, Write write) override;
  void Cancel() override { cancelled_ = true; }

 private:
  absl::Status Identify();
  absl::Status Hold(uint64_t body_bytes);
  void Handle(const HttpHandler& handler, const Write& write);
  void Release(const absl::Status& outcome, const Write& write);
  void Answer(const absl::Status& status, const Write& write);

  Core& core_;
  const HostNames& hosts_;
  HttpExecutor& executor_;
  const std::shared_ptr<Origin> origin_;
  HttpRequest request_;
  const HttpDoor& door_;
  const HttpRoute route_;
  bool identified_ = false;
  std::atomic<bool> cancelled_ = false;
  std::optional<Memory::Lease> held_;  // what the first call held, until the reply has left
  MakeReply make_reply_;
  ApiReply reply_;
  std::optional<Call> call_;
  std::optional<Call::Sending> sending_;
};

absl::Status ApiExchange::Identify() {
  if (identified_) return absl::OkStatus();
  door_.read_credentials(request_, *origin_);
  SIGMILL_RETURN_IF_ERROR(call_->Identify());
  identified_ = true;
  return CheckHeaders(request_);
}

// The body is there as it came, parsed and decoded, and its members may be many.
absl::Status ApiExchange::Hold(uint64_t body_bytes) {
  constexpr uint64_t kMostForMembers = uint64_t{8} << 20;
  return call_->memory().Reserve(Memory::kCallBytes + 3 * body_bytes +
                                 std::min(8 * body_bytes, kMostForMembers));
}

absl::Status ApiExchange::CheckBodySize(uint64_t body_bytes) {
  if (!door_.auth_needs_body) SIGMILL_RETURN_IF_ERROR(Identify());
  if (body_bytes > door_.body_bytes) {
    return ErrorWithCause(Cause::kTooLarge,
                          absl::StrCat("the request's body has over ", door_.body_bytes, " bytes"));
  }
  if (identified_) SIGMILL_RETURN_IF_ERROR(Hold(body_bytes));
  return hosts_.Check(request_.Header("host"));
}

void ApiExchange::OnBody(absl::StatusOr<std::string> body, Write write) {
  absl::Status status = body.status();
  if (status.ok()) {
    request_.body = *std::move(body);
    status = Identify();
  }
  if (status.ok()) status = Hold(request_.body.size());
  status.ok() ? Handle(route_.handle, write) : Release(status, write);
}

void ApiExchange::Handle(const HttpHandler& handler, const Write& write) {
  absl::StatusOr<MakeReply> admitted = handler(*call_, request_);
  if (!admitted.ok()) return Release(admitted.status(), write);
  make_reply_ = *std::move(admitted);
  Call::Admitted ready = {&*call_,
                          {.cancelled = [this] { return cancelled_.load(); }},
                          [this, write](const absl::Status& done) { Release(done, write); }};
  // A large one takes its room in the queue now, before the next is told that there is some.
  if (call_->memory().bytes() > Memory::kSmallBytes) return Call::Run({&ready, 1});
  executor_.Gather(std::move(ready));
}

void ApiExchange::Release(const absl::Status& outcome, const Write& write) {
  if (outcome.ok()) reply_ = make_reply_();
  call_->Release(outcome, [this, write](const absl::Status& status) { Answer(status, write); });
}

// A client may take any time to read its reply, so nothing else is kept.
void ApiExchange::Answer(const absl::Status& status, const Write& write) {
  ApiReply reply = std::exchange(reply_, {});
  if (identified_ && !held_) held_.emplace(std::move(call_->memory()));
  sending_.emplace(*call_, reply.body.size());
  call_.reset();
  make_reply_ = nullptr;
  if (status.ok() && reply.next_handler) {
    const absl::Status known = call_.emplace(core_, executor_, route_.method, origin_).Identify();
    return known.ok() ? Handle(reply.next_handler, write) : Release(known, write);
  }
  std::string().swap(request_.body);
  HttpResponse response = Respond(door_, status, std::move(reply));
  if (held_) held_->Set(Memory::kCallBytes + response.body.view().size());
  write(std::move(response));
}

}  // namespace

ExchangeFactory ApiExchanges(Core& core, HostNames hosts, std::function<bool()> serving) {
  return [&core, hosts = std::move(hosts), serving = std::move(serving)](
             HttpExecutor& executor, const Origin& origin,
             HttpRequest request) -> std::unique_ptr<HttpExchange> {
    const HttpDoor& door = request.headers.contains("x-amz-target") ? kAwsDoor : kTransitDoor;
    HttpRoute route = door.route(request);
    if (request.path == kJwksPath && (request.verb == "GET" || request.verb == "HEAD")) {
      return std::make_unique<ProbeExchange>(absl::OkStatus(), JwksResponse(*core.state()));
    }
    if (route.probe != nullptr) {
      absl::Status allowed = hosts.Check(request.Header("host"));
      allowed.Update(CheckHeaders(request));
      return std::make_unique<ProbeExchange>(
          allowed, Respond(door, absl::OkStatus(), route.probe(serving())));
    }
    return std::make_unique<ApiExchange>(core, hosts, executor, origin, std::move(request), door,
                                         std::move(route));
  };
}

}  // namespace sigmill::server
