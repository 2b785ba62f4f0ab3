// What a call asks for, as the metrics and the audit log name it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace sigmill::server {

enum class Method : uint8_t {
  kSign,
  kSignBatch,
  kSignStream,
  kVerify,
  kVerifyBatch,
  kGetPublicKey,
  kListKeys,
  kKmsAsymmetricSign,
  kKmsGetPublicKey,
  kKmsGetCryptoKey,
  kKmsGetCryptoKeyVersion,
  kKmsListCryptoKeyVersions,
  kSignLarge,
  kSignPacked,
  kDescribeKeys,
  kCreateKey,
  kRotateKey,
  kGetKey,
  kDisableKey,
  kEnableKey,
  kTransitSign,
  kTransitVerify,
  kTransitReadKey,
  kTransitExportKey,
  kTransitListKeys,
  kTransitCreateKey,
  kTransitRotateKey,
  kTransitLookupToken,
  kAwsSign,
  kAwsVerify,
  kAwsGetPublicKey,
  kAwsDescribeKey,
  kAwsListKeys,
  kAwsListAliases,
  kHttpOther,
};
inline constexpr std::array kMethodNames = {"Sign",
                                            "SignBatch",
                                            "SignStream",
                                            "Verify",
                                            "VerifyBatch",
                                            "GetPublicKey",
                                            "ListKeys",
                                            "kms.AsymmetricSign",
                                            "kms.GetPublicKey",
                                            "kms.GetCryptoKey",
                                            "kms.GetCryptoKeyVersion",
                                            "kms.ListCryptoKeyVersions",
                                            "SignLarge",
                                            "SignPacked",
                                            "DescribeKeys",
                                            "CreateKey",
                                            "RotateKey",
                                            "GetKey",
                                            "DisableKey",
                                            "EnableKey",
                                            "transit.Sign",
                                            "transit.Verify",
                                            "transit.ReadKey",
                                            "transit.ExportKey",
                                            "transit.ListKeys",
                                            "transit.CreateKey",
                                            "transit.RotateKey",
                                            "transit.LookupToken",
                                            "aws.Sign",
                                            "aws.Verify",
                                            "aws.GetPublicKey",
                                            "aws.DescribeKey",
                                            "aws.ListKeys",
                                            "aws.ListAliases",
                                            "http.Other"};
static_assert(kMethodNames.size() == static_cast<size_t>(Method::kHttpOther) + 1);

inline const char* MethodName(Method method) { return kMethodNames[static_cast<size_t>(method)]; }

}  // namespace sigmill::server
