#include "cli/arguments.h"

int main(int argc, char** argv) { return sigmill::cli::Main(argc, argv); }
