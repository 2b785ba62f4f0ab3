#include "mldsa/shake.h"

namespace sigmill {

void KeccakF1600(uint64_t* state) {
  KeccakPermute<KeccakOps<uint64_t>>(state, kKeccakRoundConstants);
}

}  // namespace sigmill
