// Settings and chores that keep the libraries from costing more than the signatures.
#pragma once

#include <grpcpp/channel.h>

#include <memory>

namespace sigmill::server {

// For the whole process, before any other thread starts.
void TuneProcess();

// Each thread of gRPC's callback API sleeps for 100 ms after a second without an event, and a call
// to a quiet server would wait for that. A call of the server's own, at least once a second, keeps
// one of them awake.
void KeepPollersAwake(const std::shared_ptr<grpc::Channel>& own);

}  // namespace sigmill::server
