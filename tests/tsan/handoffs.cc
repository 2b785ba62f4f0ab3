// The system's gRPC and Abseil are not built for ThreadSanitizer, which would take their handing of
// work between threads for races. Linked into a program, this tells it of each handoff.
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace {

// The library's definition of a function that this file replaces. Abseil's names are Debian's.
template <class Function>
Function* Original(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

}  // namespace

// All that came before an operation's start happens before its completion.
grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_call_start_batch)>(__func__);
  if (tag != nullptr) __tsan_release(tag);
  return original(call, ops, nops, tag, reserved);
}

// So does what gRPC itself has written for it, such as the text of an error.
void grpc_cq_end_op(grpc_completion_queue* cq, void* tag, absl::Status error,
                    void (*done)(void*, struct grpc_cq_completion*), void* argument,
                    grpc_cq_completion* storage, bool internal) {
  static auto* const original = Original<decltype(grpc_cq_end_op)>(
      "_Z14grpc_cq_end_opP21grpc_completion_queuePvN4absl7debian36S"
      "tatusEPFvS1_P18grpc_cq_completionES1_S6_b");
  if (tag != nullptr) __tsan_release(tag);
  original(cq, tag, std::move(error), done, argument, storage, internal);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_completion_queue_next)>(__func__);
  const grpc_event event = original(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE && event.tag != nullptr) __tsan_acquire(event.tag);
  return event;
}

// A gpr_mu is one of these.
void absl::Mutex::Lock() {
  static auto* const original = Original<void(Mutex*)>("_ZN4absl7debian35Mutex4LockEv");
  original(this);
  __tsan_acquire(this);
}

void absl::Mutex::Unlock() {
  static auto* const original = Original<void(Mutex*)>("_ZN4absl7debian35Mutex6UnlockEv");
  __tsan_release(this);
  original(this);
}

int gpr_cv_wait(gpr_cv* cv, gpr_mu* mu, gpr_timespec abs_deadline) {
  static auto* const original = Original<decltype(gpr_cv_wait)>(__func__);
  __tsan_release(mu);
  const int timed_out = original(cv, mu, abs_deadline);
  __tsan_acquire(mu);
  return timed_out;
}

// gRPC closes a connection unseen, and whatever gets its number next would seem to race with its
// making. So that goes unseen too.
int accept4(int socket, sockaddr* address, socklen_t* size, int flags) {
  return static_cast<int>(syscall(SYS_accept4, socket, address, size, flags));
}

// What the libraries allocate, copy and free among themselves is ordered by atomics that cannot be
// seen.
extern "C" const char* __tsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return R"(
called_from_lib:libgrpc.so
called_from_lib:libgrpc++.so
called_from_lib:libgpr.so
race:libabsl_
race:Status::Unref
race:exception_ptr::_M_release
race:libcrypto.so
race:libssl.so
race:libupb.so
)";
}
