// Bytes as text, and other people's text in messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "mldsa/params.h"

namespace sigmill {

std::string Hex(Bytes bytes);
std::string Base64(Bytes bytes);
void AppendBase64(Bytes bytes, std::string& text);
std::string Base64Url(Bytes bytes);  // without padding
constexpr size_t Base64UrlSize(size_t bytes) { return (4 * bytes + 2) / 3; }

// Takes either alphabet, with or without padding and line breaks, and nothing else.
std::optional<std::string> FromBase64(std::string_view text);

// In quotes, escaped, and cut short if it is long.
std::string Quoted(std::string_view text);

std::string_view Trimmed(std::string_view text);
std::string_view WithoutBom(std::string_view text);

// Whether a text starts with the byte order mark of UTF-16 or UTF-32.
bool IsWideText(std::string_view start);

// How many letters must be added, dropped, changed or swapped with their neighbour.
size_t EditDistance(const std::string& a, const std::string& b);

}  // namespace sigmill
