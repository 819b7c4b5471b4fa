#include <csignal>
#include <iostream>

#include "tools/cli/run.hpp"

int main(int argc, char** argv) {
  // A write beyond the file size limit then fails with a message, as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  return fabricast::run_command_line({argv + 1, argv + argc}, std::cout, std::cerr);
}
