// The token's own objects, which are made anew from the server or the key directory at each search.
#pragma once

#include <vector>

#include "sdk/pkcs11/object.h"

namespace sigmill::pkcs11 {

// Those of the versions that `wanted` names by CKA_LABEL and CKA_ID, as far as the caller may see
// them. Each version has its key's name as its label, but that name alone finds only the current
// one.
std::vector<Object> StoredObjects(const capi::SharedHandle& handle, Template wanted);

// For a pair that is to be stored, from what its templates give. Either may be empty.
Identity NewIdentity(const std::string& label, const std::string& id, Algorithm algorithm);

// NSS gives a new pair neither a label nor an id, and then sets the id to the SHA-1 of the public
// key. An object never changes, so such a pair has that id from the start.
Identity WithPublicKey(Identity identity, const sigmill_key_info& info);

}  // namespace sigmill::pkcs11
