#include "base/status.h"
#include "google/protobuf/descriptor.pb.h"
#include "grpc/reflection/v1/reflection.grpc.pb.h"
#include "grpc/reflection/v1alpha/reflection.grpc.pb.h"
#include "server/grpc/doors/doors.h"
#include "server/grpc/doors/sign_stream.h"
#include "server/grpc/rpc.h"
#include "server/grpc/wire.h"

namespace sigmill::server {
namespace {

using ReflectionRequest = grpc::reflection::v1::ServerReflectionRequest;
using Reflection = grpc::reflection::v1::ServerReflectionResponse;

void AddWithImports(const google::protobuf::FileDescriptor& file, Reflection& reply) {
  google::protobuf::FileDescriptorProto encoded;
  file.CopyTo(&encoded);
  reply.mutable_file_descriptor_response()->add_file_descriptor_proto(encoded.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), reply);
}

Reflection Reflect(const ReflectionRequest& question, const std::vector<std::string>& services) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  const auto* const file = question.has_file_by_filename()
                               ? pool.FindFileByName(question.file_by_filename())
                               : pool.FindFileContainingSymbol(question.file_containing_symbol());
  Reflection reply;
  reply.set_valid_host(question.host());
  *reply.mutable_original_request() = question;
  if (file != nullptr) {
    AddWithImports(*file, reply);
  } else if (question.has_list_services()) {
    for (const std::string& name : services) {
      reply.mutable_list_services_response()->add_service()->set_name(name);
    }
  } else if (const std::string& type = question.all_extension_numbers_of_type();
             pool.FindMessageTypeByName(type) != nullptr) {
    reply.mutable_all_extension_numbers_response()->set_base_type_name(type);
  } else {
    reply.mutable_error_response()->set_error_code(grpc::NOT_FOUND);
    reply.mutable_error_response()->set_error_message("the server knows no such name");
  }
  return reply;
}

class ReflectionRpc final : public Rpc, public ServingThread::Subscriber {
 public:
  ReflectionRpc(ServingThread& thread, Core& core, const PortStatus& port_status,
                const RequestStream& request)
      : Rpc(thread), core_(core), port_status_(port_status), request_(request) {}

 private:
  static constexpr size_t kMostBytes = size_t{32} << 10;  // of a question, and of its answer

  void Request(void* tag) override {
    request_(&context_, &stream_, thread_.queue(), thread_.queue(), tag);
  }

  void OnArrival() override {
    thread_.Subscribe(this);
    memory_.emplace(core_.NewLease(*OriginOf(context_, thread_.listener())));
    const absl::Status held = memory_->Reserve(Memory::kCallBytes + kMostBytes);
    held.ok() ? Read() : Finish(held);
  }

  void OnEnd() override {
    over_ = true;
    thread_.Unsubscribe(this);
  }

  void OnStatusChange() override {
    if (port_status_.stopping && !write_.pending())
      Finish(absl::UnavailableError("the server is stopping"));
  }

  void Read() {
    OnStatusChange();
    if (over_) return;
    stream_.Read(&incoming_, Await(read_, [this](bool more) {
      if (over_) return;
      const absl::Status answered = more ? Answer() : absl::OkStatus();
      incoming_.Clear();
      if (!more || !answered.ok()) Finish(answered);
    }));
  }

  absl::Status Answer() {
    ReflectionRequest question;
    SIGMILL_RETURN_IF_ERROR(ParseRequest(incoming_, question, [](size_t bytes) {
      return bytes <= kMostBytes ? absl::OkStatus()
                                 : absl::InvalidArgumentError("the request is far too long");
    }));
    grpc::ByteBuffer outgoing;
    SIGMILL_RETURN_IF_ERROR(SerializeReply(Reflect(question, port_status_.services), {}, outgoing));
    stream_.Write(outgoing, Await(write_, [this](bool /*ok*/) { Read(); }));
    return absl::OkStatus();
  }

  void Finish(const absl::Status& status) {
    if (std::exchange(over_, true)) return;
    stream_.Finish(ToGrpc(status, context_), Await(write_, [](bool /*ok*/) {}));
  }

  Core& core_;
  const PortStatus& port_status_;
  const RequestStream& request_;
  RawStream stream_{&context_};
  std::optional<Memory::Lease> memory_;
  grpc::ByteBuffer incoming_;
  Completion read_;
  Completion write_;
  bool over_ = false;
};

template <class Api>
class ReflectionDoor final : public Door {
 public:
  ReflectionDoor(Core& core, const PortStatus& port_status)
      : core_(core), port_status_(port_status) {}

  [[nodiscard]] std::string name() const override { return Api::service_full_name(); }
  grpc::Service& service() override { return service_; }

  void Open(ServingThread& thread) override {
    Rpc::Accept(
        [&] { return std::make_shared<ReflectionRpc>(thread, core_, port_status_, request_); });
  }

 private:
  using Raw = typename Api::template WithRawMethod_ServerReflectionInfo<typename Api::Service>;

  Core& core_;
  const PortStatus& port_status_;
  Raw service_;
  const RequestStream request_ = std::bind_front(&Raw::RequestServerReflectionInfo, &service_);
};

}  // namespace

std::unique_ptr<Door> NewReflectionDoor(Core& core, const PortStatus& port_status) {
  return std::make_unique<ReflectionDoor<grpc::reflection::v1::ServerReflection>>(core,
                                                                                  port_status);
}

std::unique_ptr<Door> NewAlphaReflectionDoor(Core& core, const PortStatus& port_status) {
  return std::make_unique<ReflectionDoor<grpc::reflection::v1alpha::ServerReflection>>(core,
                                                                                       port_status);
}

}  // namespace sigmill::server
