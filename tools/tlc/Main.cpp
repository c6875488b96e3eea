#include <cstdio>
#include <cstdlib>

#include "tlc/driver/Driver.h"

int main(int argc, char** argv) {
  int status = tlc::runCommandLine({argv + 1, argv + argc});
  // A GPU driver's exit handlers would wait for ever on a kernel that has hung.
  std::fflush(nullptr);
  std::_Exit(status);
}
