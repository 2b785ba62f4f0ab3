#include "bench/gpu/rig.h"

int main(int argc, char** argv) { return sigmill::bench::Rig({argv + 1, argv + argc}); }
