// The three interfaces, of versions 3.2, 3.0 and 2.40, and the turning of exceptions into CK_RVs.
#include <syslog.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "sdk/c/owned.h"
#include "sdk/pkcs11/calls.h"

namespace sigmill::pkcs11 {
namespace {

// Each of these is one that the standard allows C_Sign or C_Verify to return.
CK_RV ValueOf(sigmill_status status) {
  constexpr std::pair<sigmill_status, CK_RV> kValues[] = {
      {SIGMILL_INVALID_SIGNATURE, CKR_SIGNATURE_INVALID},
      {SIGMILL_BAD_ARGUMENT, CKR_DATA_INVALID},
      {SIGMILL_BAD_SETTINGS, CKR_DEVICE_ERROR},
      {SIGMILL_UNAVAILABLE, CKR_DEVICE_ERROR},
      {SIGMILL_UNAUTHENTICATED, CKR_USER_NOT_LOGGED_IN},
      {SIGMILL_DENIED, CKR_FUNCTION_REJECTED},
      {SIGMILL_NO_SUCH_KEY, CKR_FUNCTION_REJECTED},
      {SIGMILL_KEY_UNUSABLE, CKR_FUNCTION_REJECTED},
      {SIGMILL_OVER_LIMIT, CKR_DEVICE_MEMORY},
      {SIGMILL_NO_MEMORY, CKR_HOST_MEMORY}};
  for (const auto& [ours, theirs] : kValues) {
    if (status == ours) return theirs;
  }
  return CKR_FUNCTION_FAILED;
}

// PKCS#11 has no room for a message, and the terminal is the host's.
CK_RV Logged(CK_RV value, const char* why) {
  if (*why != 0 && value != CKR_SIGNATURE_INVALID) syslog(LOG_WARNING, "sigmill: %s", why);
  return value;
}

template <auto Call, class... Arguments>
CK_RV Guarded(Arguments... arguments) {
  try {
    Call(arguments...);
    return CKR_OK;
  } catch (const Refusal& refusal) {
    return Logged(refusal.value, refusal.why.c_str());
  } catch (const capi::Failure& failure) {
    return Logged(ValueOf(failure.status), failure.what());
  } catch (const std::bad_alloc&) {
    return CKR_HOST_MEMORY;
  } catch (const std::exception& error) {
    return Logged(CKR_GENERAL_ERROR, error.what());
  }
}

template <auto Call, class... Arguments>
constexpr auto EntryOf(void (* /*call*/)(Arguments...)) {
  return Guarded<Call, Arguments...>;
}
template <auto Call>
constexpr auto kEntry = EntryOf<Call>(Call);

// For a function of any signature, whose arguments it ignores.
template <CK_RV Value>
struct Always {
  template <class... Arguments>
  using Function = CK_RV (*)(Arguments...);
  template <class... Arguments>
  constexpr operator Function<Arguments...>() const {  // NOLINT(google-explicit-constructor)
    return [](Arguments...) { return Value; };
  }
};
constexpr Always<CKR_FUNCTION_NOT_SUPPORTED> kNo;

// So many functions in a row that are not supported.
template <size_t Count>
constexpr auto kNone = [] {
  std::array<CK_RV (*)(), Count> functions{};
  functions.fill(kNo);
  return functions;
}();

template <CK_BYTE Major, CK_BYTE Minor>
void GetInfoAs(CK_INFO* info) {
  GetInfo(info, {Major, Minor});
}

void GetFunctionList(CK_FUNCTION_LIST** list);
void GetInterfaceList(Interface* list, CK_ULONG* count);
void GetInterface(const char* name, const CK_VERSION* version, const Interface** found,
                  CK_FLAGS flags);

// Each version's list begins with that of the one before.
template <CK_BYTE Major, CK_BYTE Minor>
constexpr auto kFunctions = [] {
  struct {
    // clang-format off
    CK_FUNCTION_LIST of_2_40 = {
        {Major, Minor},
        kEntry<Initialize>, kEntry<Finalize>, kEntry<GetInfoAs<Major, Minor>>, kEntry<GetFunctionList>,
        kEntry<GetSlotList>, kEntry<GetSlotInfo>, kEntry<GetTokenInfo>,
        kEntry<GetMechanismList>, kEntry<GetMechanismInfo>,
        kNo, kNo, kNo,  // initialising the token, and its PINs
        kEntry<OpenSession>, kEntry<CloseSession>, kEntry<CloseAllSessions>, kEntry<GetSessionInfo>,
        kNo, kNo,  // an operation's state
        kEntry<Login>, kEntry<Logout>,
        kEntry<CreateObject>, kNo, kEntry<DestroyObject>, kEntry<GetObjectSize>,
        kEntry<GetAttributeValue>, kEntry<SetAttributeValue>,
        kEntry<FindObjectsInit>, kEntry<FindObjects>, kEntry<FindObjectsFinal>,
        kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo,  // encrypting and decrypting
        kNo, kNo, kNo, kNo, kNo,                 // digests
        kEntry<SignInit>, kEntry<Sign>, kEntry<SignUpdate>, kEntry<SignFinal>, kNo, kNo,
        kEntry<VerifyInit>, kEntry<Verify>, kEntry<VerifyUpdate>, kEntry<VerifyFinal>, kNo, kNo,
        kNo, kNo, kNo, kNo,  // two operations at once
        kNo, kEntry<GenerateKeyPair>, kNo, kNo, kNo,
        kNo, kNo,  // random numbers
        Always<CKR_FUNCTION_NOT_PARALLEL>(), Always<CKR_FUNCTION_NOT_PARALLEL>(), kNo};
    // clang-format on

    decltype(kEntry<GetInterfaceList>) get_interface_list = kEntry<GetInterfaceList>;
    decltype(kEntry<GetInterface>) get_interface = kEntry<GetInterface>;
    decltype(kEntry<LoginUser>) login_user = kEntry<LoginUser>;
    decltype(kEntry<SessionCancel>) session_cancel = kEntry<SessionCancel>;
    decltype(kNone<20>) on_messages = kNone<20>;

    decltype(kNone<2>) encapsulating = kNone<2>;  // version 3.2 begins here
    decltype(kEntry<VerifySignatureInit>) verify_init = kEntry<VerifySignatureInit>;
    decltype(kEntry<VerifySignature>) verify = kEntry<VerifySignature>;
    decltype(kEntry<VerifySignatureUpdate>) verify_update = kEntry<VerifySignatureUpdate>;
    decltype(kEntry<VerifySignatureFinal>) verify_final = kEntry<VerifySignatureFinal>;
    decltype(kNone<6>) validation_async_and_wrapping = kNone<6>;
  } functions;
  return functions;
}();

constexpr char kInterfaceName[] = "PKCS 11";
constexpr Interface kInterfaces[] = {{kInterfaceName, &kFunctions<3, 2>, kCkfInterfaceForkSafe},
                                     {kInterfaceName, &kFunctions<3, 0>, kCkfInterfaceForkSafe},
                                     {kInterfaceName, &kFunctions<2, 40>, kCkfInterfaceForkSafe}};

void GetFunctionList(CK_FUNCTION_LIST** list) {
  Given(list) = const_cast<CK_FUNCTION_LIST*>(&kFunctions<2, 40>.of_2_40);
}

void GetInterfaceList(Interface* list, CK_ULONG* count) {
  if (HasRoom(list, count, std::size(kInterfaces))) std::ranges::copy(kInterfaces, list);
}

void GetInterface(const char* name, const CK_VERSION* version, const Interface** found,
                  CK_FLAGS flags) {
  Given(found) = std::ranges::find_if(kInterfaces, [&](const Interface& each) {
    return (name == nullptr || std::strcmp(name, each.name) == 0) && (flags & ~each.flags) == 0 &&
           (version == nullptr || std::memcmp(version, each.functions, sizeof *version) == 0);
  });
  if (*found == std::end(kInterfaces)) *found = nullptr;
  Require(*found != nullptr, CKR_ARGUMENTS_BAD);
}

}  // namespace

// They have the standard's names only to the linker, so that a header of any version may be used.
CK_RV ExportedFunctionList(CK_FUNCTION_LIST** list) asm("C_GetFunctionList");
CK_RV ExportedInterfaceList(Interface* list, CK_ULONG* count) asm("C_GetInterfaceList");
CK_RV ExportedInterface(const char* name, const CK_VERSION* version, const Interface** found,
                        CK_FLAGS flags) asm("C_GetInterface");

CK_RV ExportedFunctionList(CK_FUNCTION_LIST** list) { return kEntry<GetFunctionList>(list); }

CK_RV ExportedInterfaceList(Interface* list, CK_ULONG* count) {
  return kEntry<GetInterfaceList>(list, count);
}

CK_RV ExportedInterface(const char* name, const CK_VERSION* version, const Interface** found,
                        CK_FLAGS flags) {
  return kEntry<GetInterface>(name, version, found, flags);
}

}  // namespace sigmill::pkcs11
