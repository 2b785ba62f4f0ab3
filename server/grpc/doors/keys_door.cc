#include "base/text.h"
#include "server/grpc/doors/doors.h"
#include "server/grpc/doors/key_descriptions.h"
#include "server/grpc/unary_rpc.h"
#include "sigmill/v1/keys.grpc.pb.h"

namespace sigmill::server {
namespace {

using Kind = keys::Change::Kind;

Handled HandleChange(Call& call, keys::Change change, const std::string& algorithm,
                     v1::KeyChange& reply) {
  if (!algorithm.empty()) {
    change.algorithm = AlgorithmNamed(algorithm);
    if (!change.algorithm) {
      return absl::InvalidArgumentError(Quoted(algorithm) +
                                        " is not ML-DSA-44, ML-DSA-65 or ML-DSA-87");
    }
  }
  SIGMILL_ASSIGN_OR_RETURN(const keys::Changed* const changed, call.AdmitChange(std::move(change)));
  return ReplyParts{.complete = [&reply, changed] {
    reply.set_made(changed->made);
    reply.set_key_version(changed->version);
    DescribeKey(changed->key, *reply.mutable_key());
  }};
}

Handled HandleCreateKey(Call& call, const v1::CreateKeyRequest& request, v1::KeyChange& reply) {
  return HandleChange(call,
                      {.kind = Kind::kCreate,
                       .name = request.key(),
                       .request_id = request.request_id(),
                       .object_id = request.object_id()},
                      request.algorithm(), reply);
}

Handled HandleRotateKey(Call& call, const v1::RotateKeyRequest& request, v1::KeyChange& reply) {
  if (request.activate() && (request.stage() || !request.algorithm().empty())) {
    return absl::InvalidArgumentError(
        "activate makes no version, so it takes no stage or algorithm");
  }
  keys::Change change = {.kind = request.activate() ? Kind::kActivate
                                 : request.stage()  ? Kind::kStage
                                                    : Kind::kRotate,
                         .name = request.key(),
                         .request_id = request.request_id()};
  if (const uint64_t age = request.if_older_than_seconds(); age != 0) {
    change.if_older_than = absl::Seconds(static_cast<double>(age));
  }
  if (const uint64_t age = request.activate_after_seconds(); age != 0) {
    change.activate_after = absl::Seconds(static_cast<double>(age));
  }
  return HandleChange(call, std::move(change), request.algorithm(), reply);
}

template <Kind Which, class Request>
Handled HandleSwitch(Call& call, const Request& request, v1::KeyChange& reply) {
  return HandleChange(call, {Which, request.key(), request.key_version()}, "", reply);
}

Handled HandleGetManagedKey(Call& call, const v1::GetKeyRequest& request, v1::Key& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::Key* const key,
                           call.AdmitWholeKey(Permission::kManage, request.key()));
  SIGMILL_RETURN_IF_ERROR(call.BuildReply(key->size() * kBytesToDescribe, [&] {
    DescribeKey(*keys::KeySummary::Of(*call.access().state().keys, request.key()), reply);
  }));
  return ReplyParts{};
}

class KeysDoor final : public Door {
 public:
  explicit KeysDoor(Core& core) : core_(core) {}

  [[nodiscard]] std::string name() const override { return Api::service_full_name(); }
  grpc::Service& service() override { return service_; }

  void Open(ServingThread& thread) override {
    for (const UnaryMethod& method : methods_) method.Open(core_, thread);
  }

 private:
  using Api = v1::Keys;
  using Raw = RawService<Api::Service, Api::WithRawMethod_CreateKey, Api::WithRawMethod_RotateKey,
                         Api::WithRawMethod_GetKey, Api::WithRawMethod_DisableKey,
                         Api::WithRawMethod_EnableKey, Api::WithRawMethod_RetireKey>;

  Core& core_;
  Raw service_;
  const std::vector<UnaryMethod> methods_ = {
      {Method::kCreateKey, service_, &Raw::RequestCreateKey, HandleCreateKey},
      {Method::kRotateKey, service_, &Raw::RequestRotateKey, HandleRotateKey},
      {Method::kGetKey, service_, &Raw::RequestGetKey, HandleGetManagedKey},
      {Method::kDisableKey, service_, &Raw::RequestDisableKey,
       HandleSwitch<Kind::kDisable, v1::DisableKeyRequest>},
      {Method::kEnableKey, service_, &Raw::RequestEnableKey,
       HandleSwitch<Kind::kEnable, v1::EnableKeyRequest>},
      {Method::kRetireKey, service_, &Raw::RequestRetireKey,
       HandleSwitch<Kind::kRetire, v1::RetireKeyRequest>}};
};

}  // namespace

std::unique_ptr<Door> NewKeysDoor(Core& core) { return std::make_unique<KeysDoor>(core); }

}  // namespace sigmill::server
