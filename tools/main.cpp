#include <iostream>

#include "tools/cli/run.hpp"

int main(int argc, char** argv) {
  return fabricast::run_command_line({argv + 1, argv + argc}, std::cout, std::cerr);
}
