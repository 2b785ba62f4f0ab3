// The baseline: a bare gRPC server that answers each item with a signature's worth of zeros, in the
// handler itself. It runs until it is killed.
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <cstdio>

#include "mldsa/params.h"
#include "sigmill/v1/signer.grpc.pb.h"

namespace sigmill {
namespace {

using Context = grpc::CallbackServerContext;

class Echo final : public v1::Signer::CallbackService {
  grpc::ServerUnaryReactor* Sign(Context* context, const v1::SignRequest* /*request*/,
                                 v1::SignResponse* reply) override {
    reply->mutable_signature()->resize(MlDsa65::kSignatureBytes);
    return Finish(*context);
  }

  grpc::ServerUnaryReactor* SignBatch(Context* context, const v1::SignBatchRequest* request,
                                      v1::SignBatchResponse* reply) override {
    for (int i = 0; i < request->items_size(); ++i) {
      reply->add_results()->mutable_signature()->resize(MlDsa65::kSignatureBytes);
    }
    return Finish(*context);
  }

  static grpc::ServerUnaryReactor* Finish(Context& context) {
    grpc::ServerUnaryReactor* const reactor = context.DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

}  // namespace
}  // namespace sigmill

int main() {
  sigmill::Echo echo;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const auto server = builder.RegisterService(&echo).BuildAndStart();
  std::fprintf(stderr, "serving gRPC on 127.0.0.1:%d and no HTTP\n", port);
  server->Wait();
}
