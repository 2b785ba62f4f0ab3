#include "tests/known_answers/digests.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

namespace sigmill::known_answers {

Buffer FromHex(std::string_view hex) {
  Buffer bytes(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char* const digits = &hex[2 * i];
    if (std::from_chars(digits, digits + 2, bytes[i], 16).ptr != digits + 2) {
      Require(false, "bad hex");
    }
  }
  return bytes;
}

// FIPS 180-4 §6.2.
Buffer Sha256(Buffer message) {
  using std::rotr;
  std::array<uint32_t, 8> hash{};
  std::array<uint32_t, 64> constants{};
  const auto fraction = [](double root) {
    return static_cast<uint32_t>(static_cast<uint64_t>(root * 0x1p32));
  };
  for (int found = 0, n = 2; found < 64; ++n) {
    int divisor = 2;
    while (n % divisor != 0) ++divisor;
    if (divisor != n) continue;
    if (found < 8) hash[found] = fraction(std::sqrt(n));
    constants[found++] = fraction(std::cbrt(n));
  }

  const uint64_t bits = 8 * message.size();
  message.push_back(0x80);
  while (message.size() % 64 != 56) message.push_back(0);
  for (int shift = 56; shift >= 0; shift -= 8) {
    message.push_back(static_cast<uint8_t>(bits >> shift));
  }

  for (size_t block = 0; block < message.size(); block += 64) {
    std::array<uint32_t, 64> w{};
    for (int i = 0; i < 64; ++i) w[i / 4] = w[i / 4] << 8 | message[block + i];
    for (int t = 16; t < 64; ++t) {
      w[t] = w[t - 16] + (rotr(w[t - 15], 7) ^ rotr(w[t - 15], 18) ^ w[t - 15] >> 3) + w[t - 7] +
             (rotr(w[t - 2], 17) ^ rotr(w[t - 2], 19) ^ w[t - 2] >> 10);
    }
    std::array<uint32_t, 8> v = hash;
    for (int t = 0; t < 64; ++t) {
      const auto [a, b, c, d, e, f, g, h] = v;
      const uint32_t t1 =
          h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + constants[t] + w[t];
      const uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      v = {t1 + t2, a, b, c, d + t1, e, f, g};
    }
    for (int i = 0; i < 8; ++i) hash[i] += v[i];
  }
  Buffer digest(32);
  for (int i = 0; i < 32; ++i) digest[i] = static_cast<uint8_t>(hash[i / 4] >> (24 - i % 4 * 8));
  return digest;
}

}  // namespace sigmill::known_answers
