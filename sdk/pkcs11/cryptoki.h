// PKCS#11 as this module uses it. The system's header may be of version 2.40, so what versions 3.0
// and 3.2 add is declared here, under names that a newer header does not take.
#pragma once

#include <p11-kit/pkcs11.h>

#include <span>
#include <string>
#include <utility>

#include "mldsa/params.h"

namespace sigmill::pkcs11 {

inline constexpr CK_SLOT_ID kSlot = 1;

inline constexpr CK_OBJECT_CLASS kCkoProfile = 0x09;
inline constexpr CK_ULONG kCkpBaselineProvider = 1;
inline constexpr CK_KEY_TYPE kCkkMlDsa = 0x4A;
inline constexpr CK_MECHANISM_TYPE kCkmMlDsaKeyPairGen = 0x1C;
inline constexpr CK_MECHANISM_TYPE kCkmMlDsa = 0x1D;
inline constexpr CK_MECHANISM_TYPE kCkmHashMlDsa = 0x1F;
inline constexpr CK_ATTRIBUTE_TYPE kCkaUniqueId = 0x04;
inline constexpr CK_ATTRIBUTE_TYPE kCkaProfileId = 0x601;
inline constexpr CK_ATTRIBUTE_TYPE kCkaParameterSet = 0x61D;
inline constexpr CK_ATTRIBUTE_TYPE kCkaEncapsulate = 0x633;
inline constexpr CK_ATTRIBUTE_TYPE kCkaDecapsulate = 0x634;
inline constexpr CK_ATTRIBUTE_TYPE kCkaSeed = 0x637;
inline constexpr CK_ULONG kCkhDeterministicRequired = 2;  // the last of the hedge variants
inline constexpr CK_FLAGS kCkfInterfaceForkSafe = 0x01;
inline constexpr CK_FLAGS kCkfFindObjects = 0x40;
inline constexpr CK_RV kCkrParameterSetNotSupported = 0x209;

struct Interface {
  const char* name;
  const void* functions;
  CK_FLAGS flags;
};

struct SignAdditionalContext {
  CK_ULONG hedge_variant;
  const CK_BYTE* context;
  CK_ULONG context_size;
};

struct HashSignAdditionalContext {
  SignAdditionalContext rest;
  CK_MECHANISM_TYPE hash;
};

// For each pre-hash: CKM_HASH_ML_DSA_<hash>, and the mechanism that names it to CKM_HASH_ML_DSA.
// PKCS#11 has none for a SHAKE as a digest, so the one for deriving keys stands in.
struct HashMechanism {
  const char* name;
  CK_MECHANISM_TYPE in_token;
  CK_MECHANISM_TYPE digest;
};
inline constexpr HashMechanism kHashMechanisms[] = {
    {"SHA2-224", 0x23, 0x255},  {"SHA2-256", 0x24, 0x250}, {"SHA2-384", 0x25, 0x260},
    {"SHA2-512", 0x26, 0x270},  {"SHA3-224", 0x27, 0x2B5}, {"SHA3-256", 0x28, 0x2B0},
    {"SHA3-384", 0x29, 0x2C0},  {"SHA3-512", 0x2A, 0x2D0}, {"SHAKE-128", 0x2B, 0x39B},
    {"SHAKE-256", 0x2C, 0x39C},
};

// Thrown within the module, and returned by its entry points.
struct Refusal {
  CK_RV value;
  std::string why = {};  // for the system's log, if the value is not enough
};

inline void Require(bool condition, CK_RV otherwise) {
  if (!condition) throw Refusal{otherwise};
}

template <class T>
T& Given(T* pointer) {
  Require(pointer != nullptr, CKR_ARGUMENTS_BAD);
  return *pointer;
}

template <class T>
std::span<T> Given(T* data, CK_ULONG count) {
  Require(data != nullptr || count == 0, CKR_ARGUMENTS_BAD);
  return {data, count};
}

// The convention for a result of variable size (§5.2). False if only the size was asked for.
inline bool HasRoom(const void* buffer, CK_ULONG* size, size_t needed) {
  const CK_ULONG room = std::exchange(Given(size), needed);
  Require(buffer == nullptr || room >= needed, CKR_BUFFER_TOO_SMALL);
  return buffer != nullptr;
}

}  // namespace sigmill::pkcs11
