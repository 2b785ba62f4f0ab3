// The module's state: its sessions, its objects, and who is logged in.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "sdk/c/fork.h"
#include "sdk/pkcs11/operation.h"

namespace sigmill::pkcs11 {

// A call takes an operation out while it works on it, so that it needs no lock meanwhile.
struct Session {
  bool writes = false;
  std::optional<std::deque<CK_OBJECT_HANDLE>> found = {};
  std::unique_ptr<Operation> signing = {};
  std::unique_ptr<Operation> verifying = {};
};

struct Token {
  // Of the C API. The user's once one has logged in, or else with the settings alone.
  static capi::SharedHandle Handle();

  // For programs that only list what all tokens hold. It gives a server a moment, and runs no
  // passphrase_command.
  static capi::SharedHandle HastyHandle();

  // The token is there if the settings name a server or a directory, and have no fault.
  static bool IsPresent();

  // The same object gets the same handle again.
  CK_OBJECT_HANDLE Add(Object object);

  Session& SessionAt(CK_SESSION_HANDLE handle);
  SharedObject ObjectAt(CK_OBJECT_HANDLE handle, CK_RV otherwise) const;
  [[nodiscard]] bool Shows(const Object& object) const {
    return user != nullptr || !object.is_private();
  }

  void Close(CK_SESSION_HANDLE handle);
  void LogOut();

  uint64_t generation = 0;  // of the process that initialised it
  CK_ULONG last_handle = 0;
  std::map<CK_SESSION_HANDLE, Session> sessions = {};
  std::map<CK_OBJECT_HANDLE, SharedObject> objects = {};
  std::map<std::string, CK_OBJECT_HANDLE> by_unique_id = {};
  capi::SharedHandle anyone = {};
  capi::SharedHandle user = {};
  capi::SharedHandle hasty = {};

  // A failure is remembered for a few seconds, since programs ask again and again.
  static constexpr std::chrono::seconds kPause{5};
  std::chrono::steady_clock::time_point absent_until = {};
  std::chrono::steady_clock::time_point silent_until = {};
};

// Access to the token, for a moment: nothing that holds one may call the server.
class Locked {
 public:
  Token* operator->() const {
    Require(token_ != nullptr, CKR_CRYPTOKI_NOT_INITIALIZED);
    return token_;
  }

  void Initialize() const;
  void Finalize() const;

 private:
  static inline Token* token_ = nullptr;  // a host's exit handler may still call C_Finalize
  const capi::ForkLock lock_;
};

}  // namespace sigmill::pkcs11
