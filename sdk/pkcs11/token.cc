#include "sdk/pkcs11/token.h"

#include <syslog.h>

namespace sigmill::pkcs11 {
namespace {

void EraseObjects(Token& token, auto goes) {
  std::erase_if(token.objects, [&](const auto& entry) {
    return goes(*entry.second) && token.by_unique_id.erase(entry.second->unique()) > 0;
  });
}

}  // namespace

// The child of a fork may start afresh, as the standard tells it to, or just go on.
void Locked::Initialize() const {
  Require(token_ == nullptr || token_->generation != lock_.generation(),
          CKR_CRYPTOKI_ALREADY_INITIALIZED);
  delete std::exchange(token_, new Token{lock_.generation()});
}

void Locked::Finalize() const {
  delete operator->();
  token_ = nullptr;
}

capi::SharedHandle Token::Handle() {
  if (const Locked token; token->user || token->anyone) {
    return token->user ? token->user : token->anyone;
  }
  const capi::SharedHandle opened = capi::Open(nullptr);
  const Locked token;
  if (token->anyone == nullptr) token->anyone = opened;
  token->hasty = nullptr;  // so that its agent ends
  return token->anyone;
}

capi::SharedHandle Token::HastyHandle() {
  if (const Locked token; token->hasty != nullptr) return token->hasty;
  const char* const settings[] = {"timeout=0.25", "passphrase=none", nullptr};
  const capi::SharedHandle opened = capi::Open(settings);
  return Locked()->hasty = opened;
}

bool Token::IsPresent() {
  if (Locked()->anyone != nullptr) return true;
  if (std::chrono::steady_clock::now() < Locked()->absent_until) return false;
  try {
    return HastyHandle() != nullptr;
  } catch (const capi::Failure& failure) {
    syslog(LOG_INFO, "sigmill: the slot has no token: %s", failure.what());
    Locked()->absent_until = std::chrono::steady_clock::now() + kPause;
    return false;
  }
}

CK_OBJECT_HANDLE Token::Add(Object object) {
  CK_OBJECT_HANDLE& handle = by_unique_id[object.unique()];
  if (handle == CK_INVALID_HANDLE) handle = ++last_handle;
  objects[handle] = std::make_shared<Object>(std::move(object));
  return handle;
}

Session& Token::SessionAt(CK_SESSION_HANDLE handle) {
  const auto found = sessions.find(handle);
  Require(found != sessions.end(), CKR_SESSION_HANDLE_INVALID);
  return found->second;
}

SharedObject Token::ObjectAt(CK_OBJECT_HANDLE handle, CK_RV otherwise) const {
  const auto found = objects.find(handle);
  Require(found != objects.end() && Shows(*found->second), otherwise);
  return found->second;
}

void Token::Close(CK_SESSION_HANDLE handle) {
  Require(sessions.erase(handle) > 0, CKR_SESSION_HANDLE_INVALID);
  EraseObjects(*this, [&](const Object& object) { return object.session == handle; });
  if (sessions.empty()) LogOut();
}

// Handles to private objects do not come back with the next login (§5.6.10).
void Token::LogOut() {
  user = nullptr;
  EraseObjects(*this, [](const Object& object) { return object.is_private(); });
  for (auto& [handle, session] : sessions) session.signing = nullptr;
}

}  // namespace sigmill::pkcs11
