// The library, its one slot, and the token in that. None of these calls the server.
#include "sdk/pkcs11/calls.h"
#include "sdk/pkcs11/token.h"

namespace sigmill::pkcs11 {
namespace {

constexpr CK_VERSION kRelease = {SIGMILL_MAJOR, SIGMILL_MINOR};

template <size_t Size>
void Pad(CK_UTF8CHAR (&field)[Size], std::string_view text) {
  std::ranges::fill(field, ' ');
  std::ranges::copy(text, field);
}

std::vector<CK_MECHANISM_TYPE> Mechanisms() {
  std::vector<CK_MECHANISM_TYPE> all = {kCkmMlDsaKeyPairGen, kCkmMlDsa, kCkmHashMlDsa};
  for (const HashMechanism& hash : kHashMechanisms) all.push_back(hash.in_token);
  return all;
}

}  // namespace

void CheckSlot(CK_SLOT_ID slot) {
  Locked().operator->();
  Require(slot == kSlot, CKR_SLOT_ID_INVALID);
}

void CheckToken(CK_SLOT_ID slot) {
  CheckSlot(slot);
  Require(Token::IsPresent(), CKR_TOKEN_NOT_PRESENT);
}

void Initialize(void* arguments) {
  if (const auto* const given = static_cast<const CK_C_INITIALIZE_ARGS*>(arguments)) {
    const int own_locks = (given->CreateMutex != nullptr) + (given->DestroyMutex != nullptr) +
                          (given->LockMutex != nullptr) + (given->UnlockMutex != nullptr);
    Require(given->pReserved == nullptr && own_locks % 4 == 0, CKR_ARGUMENTS_BAD);
    Require(own_locks == 0 || (given->flags & CKF_OS_LOCKING_OK) != 0, CKR_CANT_LOCK);
  }
  Locked().Initialize();
}

void Finalize(void* reserved) {
  Require(reserved == nullptr, CKR_ARGUMENTS_BAD);
  Locked().Finalize();
}

void GetInfo(CK_INFO* info, CK_VERSION of_interface) {
  CheckSlot(kSlot);
  Given(info) = {};
  info->cryptokiVersion = of_interface;
  info->libraryVersion = kRelease;
  Pad(info->manufacturerID, "Sigmill");
  Pad(info->libraryDescription, "Sigmill ML-DSA");
}

void GetSlotList(CK_BBOOL with_token, CK_SLOT_ID* slots, CK_ULONG* count) {
  CheckSlot(kSlot);
  const bool listed = with_token == CK_FALSE || Token::IsPresent();
  if (HasRoom(slots, count, listed ? 1 : 0) && listed) *slots = kSlot;
}

void GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO* info) {
  CheckSlot(slot);
  Given(info) = {};
  Pad(info->slotDescription, "A Sigmill server or key directory");
  Pad(info->manufacturerID, "Sigmill");
  info->flags = CKF_REMOVABLE_DEVICE | (Token::IsPresent() ? CKF_TOKEN_PRESENT : 0);
  info->firmwareVersion = kRelease;
}

void GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO* info) {
  CheckToken(slot);
  Given(info) = {};
  Pad(info->label, "sigmill");
  Pad(info->manufacturerID, "Sigmill");
  Pad(info->model, "Sigmill");
  Pad(info->serialNumber, "1");
  Pad(info->utcTime, "");
  info->flags = CKF_LOGIN_REQUIRED | CKF_USER_PIN_INITIALIZED | CKF_TOKEN_INITIALIZED;
  info->ulMaxSessionCount = info->ulMaxRwSessionCount = CK_EFFECTIVELY_INFINITE;
  info->ulMaxPinLen = 1024;
  info->ulTotalPublicMemory = info->ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION;
  info->ulTotalPrivateMemory = info->ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION;
  info->firmwareVersion = kRelease;
  const Locked token;
  info->ulSessionCount = token->sessions.size();
  for (const auto& [handle, session] : token->sessions) info->ulRwSessionCount += session.writes;
}

void GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE* types, CK_ULONG* count) {
  CheckToken(slot);
  const std::vector<CK_MECHANISM_TYPE> all = Mechanisms();
  if (HasRoom(types, count, all.size())) std::ranges::copy(all, types);
}

// The sizes of ML-DSA's keys are those of the public keys, in bytes.
void GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO* info) {
  CheckToken(slot);
  Require(std::ranges::count(Mechanisms(), type) > 0, CKR_MECHANISM_INVALID);
  Given(info) = {MlDsa44::kPublicKeyBytes, MlDsa87::kPublicKeyBytes,
                 type == kCkmMlDsaKeyPairGen ? CKF_GENERATE_KEY_PAIR : CKF_SIGN | CKF_VERIFY};
}

}  // namespace sigmill::pkcs11
