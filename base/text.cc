#include "base/text.h"

#include <openssl/evp.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace sigmill {
namespace {

absl::string_view View(Bytes bytes) { return {AsText(bytes).data(), bytes.size()}; }

}  // namespace

std::string Hex(Bytes bytes) { return absl::BytesToHexString(View(bytes)); }

std::string Base64(Bytes bytes) {
  std::string text;
  AppendBase64(bytes, text);
  return text;
}

// From version 4 on, OpenSSL does this in vector registers. It also writes the final zero.
void AppendBase64(Bytes bytes, std::string& text) {
  const size_t start = text.size();
  text.resize(start + (bytes.size() + 2) / 3 * 4);
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(&text[start]), bytes.data(),
                  static_cast<int>(bytes.size()));
}

std::string Base64Url(Bytes bytes) { return absl::WebSafeBase64Escape(View(bytes)); }

std::optional<std::string> FromBase64(std::string_view text) {
  constexpr size_t npos = std::string_view::npos;
  std::string joined;
  if (text.find('\n') != npos) {
    std::erase_if(joined = text, [](char c) { return c == '\r' || c == '\n'; });
    text = joined;
  }
  const bool url = text.find('-') != npos || text.find('_') != npos;
  std::string bytes;
  if (!(url ? absl::WebSafeBase64Unescape(View(AsBytes(text)), &bytes)
            : absl::Base64Unescape(View(AsBytes(text)), &bytes))) {
    return std::nullopt;
  }
  // The decoder passes over spaces and spare bits, and so would take much plain text too. Spaces
  // show in the length, and spare bits in the last group.
  text = text.substr(0, text.find_last_not_of('=') + 1);
  const size_t whole = bytes.size() / 3;
  std::string last = (url ? Base64Url : Base64)(AsBytes(bytes).subspan(3 * whole));
  std::erase(last, '=');
  if (text.substr(4 * whole) != last) return std::nullopt;
  return bytes;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 128;
  return absl::StrCat("'", absl::CHexEscape(View(AsBytes(text.substr(0, kShown)))),
                      text.size() > kShown ? "...'" : "'");
}

std::string_view Trimmed(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(View(AsBytes(text)));
  return {trimmed.data(), trimmed.size()};
}

std::string_view WithoutBom(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

bool IsWideText(std::string_view start) {
  return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") ||
         start.starts_with({"\0\0\xFE\xFF", 4});
}

size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector d(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      d[i][j] = i == 0 || j == 0 ? i + j
                                 : std::min({d[i - 1][j] + 1, d[i][j - 1] + 1,
                                             d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
      }
    }
  }
  return d.back().back();
}

}  // namespace sigmill
