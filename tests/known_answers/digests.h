#pragma once

#include <string_view>

#include "tests/known_answers/suite.h"

namespace sigmill::known_answers {

Buffer FromHex(std::string_view hex);

// NIST gives its rejection cases as SHA2-256 digests.
Buffer Sha256(Buffer message);

}  // namespace sigmill::known_answers
