#include "cpu_fallback/reference/encoding.h"

namespace sigmill::reference {

void SimpleBitPack(const Poly& w, int bits, uint8_t* out) {
  uint32_t pending = 0;
  int pending_bits = 0;
  for (const int32_t coefficient : w) {
    pending |= static_cast<uint32_t>(coefficient) << pending_bits;
    for (pending_bits += bits; pending_bits >= 8; pending_bits -= 8, pending >>= 8) {
      *out++ = static_cast<uint8_t>(pending);
    }
  }
}

Poly SimpleBitUnpack(const uint8_t* in, int bits) {
  Poly w;
  uint32_t pending = 0;
  int pending_bits = 0;
  for (int32_t& coefficient : w) {
    for (; pending_bits < bits; pending_bits += 8) pending |= uint32_t{*in++} << pending_bits;
    coefficient = static_cast<int32_t>(pending & ((1U << bits) - 1));
    pending >>= bits;
    pending_bits -= bits;
  }
  return w;
}

void BitPack(const Poly& w, int bits, int32_t b, uint8_t* out) {
  Poly stored;
  for (int j = 0; j < kN; ++j) stored[j] = b - Centered(w[j]);
  SimpleBitPack(stored, bits, out);
}

Poly BitUnpack(const uint8_t* in, int bits, int32_t b) {
  Poly w = SimpleBitUnpack(in, bits);
  for (int32_t& coefficient : w) coefficient = Lift(b - coefficient);
  return w;
}

}  // namespace sigmill::reference
