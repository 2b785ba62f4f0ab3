// The functions of the standard that this module has, without their C_. They throw what they would
// return: a Refusal, or a failure of the C API.
#pragma once

#include "sdk/pkcs11/cryptoki.h"

namespace sigmill::pkcs11 {

// management.cc
void Initialize(void* arguments);
void Finalize(void* reserved);
void GetInfo(CK_INFO* info, CK_VERSION of_interface);
void GetSlotList(CK_BBOOL with_token, CK_SLOT_ID* slots, CK_ULONG* count);
void GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO* info);
void GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO* info);
void GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE* types, CK_ULONG* count);
void GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO* info);
void CheckSlot(CK_SLOT_ID slot);
void CheckToken(CK_SLOT_ID slot);

// session_calls.cc
void OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void* application, CK_NOTIFY notify,
                 CK_SESSION_HANDLE* session);
void CloseSession(CK_SESSION_HANDLE session);
void CloseAllSessions(CK_SLOT_ID slot);
void GetSessionInfo(CK_SESSION_HANDLE session, CK_SESSION_INFO* info);
void SessionCancel(CK_SESSION_HANDLE session, CK_FLAGS flags);
void Login(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_BYTE* pin, CK_ULONG size);
void LoginUser(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_BYTE* pin, CK_ULONG size,
               CK_BYTE* name, CK_ULONG name_size);
void Logout(CK_SESSION_HANDLE session);

// object_calls.cc
void FindObjectsInit(CK_SESSION_HANDLE session, CK_ATTRIBUTE* wanted, CK_ULONG count);
void FindObjects(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE* objects, CK_ULONG most,
                 CK_ULONG* count);
void FindObjectsFinal(CK_SESSION_HANDLE session);
void GetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* wanted,
                       CK_ULONG count);
void GetObjectSize(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ULONG* size);
void SetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* values,
                       CK_ULONG count);
void CreateObject(CK_SESSION_HANDLE session, CK_ATTRIBUTE* values, CK_ULONG count,
                  CK_OBJECT_HANDLE* object);
void DestroyObject(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object);
void GenerateKeyPair(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism,
                     CK_ATTRIBUTE* public_values, CK_ULONG public_count,
                     CK_ATTRIBUTE* private_values, CK_ULONG private_count,
                     CK_OBJECT_HANDLE* public_key, CK_OBJECT_HANDLE* private_key);

// signing_calls.cc
void SignInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key);
void Sign(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size, CK_BYTE* signature,
          CK_ULONG* signature_size);
void SignUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size);
void SignFinal(CK_SESSION_HANDLE session, CK_BYTE* signature, CK_ULONG* signature_size);
void VerifyInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key);
void Verify(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size, CK_BYTE* signature,
            CK_ULONG signature_size);
void VerifyUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size);
void VerifyFinal(CK_SESSION_HANDLE session, CK_BYTE* signature, CK_ULONG signature_size);
void VerifySignatureInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key,
                         CK_BYTE* signature, CK_ULONG signature_size);
void VerifySignature(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size);
void VerifySignatureUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size);
void VerifySignatureFinal(CK_SESSION_HANDLE session);

}  // namespace sigmill::pkcs11
