// Sessions, and logging in.
#include "mldsa/secret.h"
#include "sdk/pkcs11/calls.h"
#include "sdk/pkcs11/token.h"

namespace sigmill::pkcs11 {
namespace {

// Listing needs a caller whom the server knows, or a passphrase that opens every key.
bool IsLetIn(const capi::SharedHandle& handle) {
  const sigmill_status status =
      sigmill_list_keys(handle.get(), [](const sigmill_listed_key*, void*) {}, nullptr);
  if (status != SIGMILL_UNAUTHENTICATED) capi::Check(status);
  return status == SIGMILL_OK;
}

// The PIN is a token or a passphrase, whichever the settings leave a use for.
capi::SharedHandle OpenWith(Bytes pin) {
  Require(!pin.empty() && std::ranges::count(pin, 0) == 0, CKR_PIN_INCORRECT);
  const auto setting = [&](std::string_view start) {
    SecretBytes text(start.begin(), start.end());
    text.insert(text.end(), pin.begin(), pin.end());
    text.push_back(0);
    return text;
  };
  const SecretBytes token = setting("token=");
  const SecretBytes passphrase = setting("passphrase=");
  const char* const settings[] = {AsText(token).data(), AsText(passphrase).data(), nullptr};
  try {
    capi::SharedHandle handle = capi::Open(settings);
    if (!IsLetIn(handle)) capi::Check(SIGMILL_UNAUTHENTICATED);
    return handle;
  } catch (const capi::Failure& failure) {
    if (failure.status != SIGMILL_UNAUTHENTICATED && failure.status != SIGMILL_BAD_SETTINGS) throw;
    throw Refusal{CKR_PIN_INCORRECT, failure.what()};
  }
}

}  // namespace

void OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void* /*application*/, CK_NOTIFY /*notify*/,
                 CK_SESSION_HANDLE* session) {
  CheckToken(slot);
  Require((flags & CKF_SERIAL_SESSION) != 0, CKR_SESSION_PARALLEL_NOT_SUPPORTED);
  Given(session) = CK_INVALID_HANDLE;
  const Locked token;
  *session = ++token->last_handle;
  token->sessions[*session].writes = (flags & CKF_RW_SESSION) != 0;
}

void CloseSession(CK_SESSION_HANDLE session) { Locked()->Close(session); }

void CloseAllSessions(CK_SLOT_ID slot) {
  CheckSlot(slot);
  const Locked token;
  while (!token->sessions.empty()) token->Close(token->sessions.begin()->first);
}

void GetSessionInfo(CK_SESSION_HANDLE session, CK_SESSION_INFO* info) {
  const Locked token;
  const bool writes = token->SessionAt(session).writes;
  constexpr CK_STATE kStates[2][2] = {{CKS_RO_PUBLIC_SESSION, CKS_RO_USER_FUNCTIONS},
                                      {CKS_RW_PUBLIC_SESSION, CKS_RW_USER_FUNCTIONS}};
  Given(info) = {kSlot, kStates[writes][token->user != nullptr],
                 CKF_SERIAL_SESSION | (writes ? CKF_RW_SESSION : 0), 0};
}

void SessionCancel(CK_SESSION_HANDLE session, CK_FLAGS flags) {
  const Locked token;
  Session& cancelled = token->SessionAt(session);
  if ((flags & CKF_SIGN) != 0) cancelled.signing = nullptr;
  if ((flags & CKF_VERIFY) != 0) cancelled.verifying = nullptr;
  if ((flags & kCkfFindObjects) != 0) cancelled.found.reset();
}

void Login(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_BYTE* pin, CK_ULONG size) {
  const auto check = [&](const Locked& token) {
    token->SessionAt(session);
    Require(user != CKU_CONTEXT_SPECIFIC, CKR_OPERATION_NOT_INITIALIZED);
    Require(user == CKU_USER, CKR_USER_TYPE_INVALID);
    Require(token->user == nullptr, CKR_USER_ALREADY_LOGGED_IN);
  };
  check(Locked());
  const Bytes secret = Given(pin, size);
  capi::SharedHandle handle = Token::Handle();
  if (!IsLetIn(handle)) handle = OpenWith(secret);
  const Locked token;
  check(token);
  token->user = handle;
}

// The PIN alone says who the user is.
void LoginUser(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_BYTE* pin, CK_ULONG size,
               CK_BYTE* /*name*/, CK_ULONG /*name_size*/) {
  Login(session, user, pin, size);
}

void Logout(CK_SESSION_HANDLE session) {
  const Locked token;
  token->SessionAt(session);
  Require(token->user != nullptr, CKR_USER_NOT_LOGGED_IN);
  token->LogOut();
}

}  // namespace sigmill::pkcs11
