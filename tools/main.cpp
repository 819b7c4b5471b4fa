#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>

#include <malloc.h>
#include <sys/mman.h>

#include "tools/cli/run.hpp"

namespace {

/// Asks for huge pages at the start of the heap. A large replay otherwise spends a sixth of its
/// time in page faults. Nothing is touched, so a small run uses no more than one huge page.
void prefer_huge_pages() {
#ifdef __GLIBC__
  constexpr int largest_from_heap = 32 << 20;
  constexpr std::size_t huge_page = 2 << 20;
  mallopt(M_MMAP_THRESHOLD, largest_from_heap);
  mallopt(M_TRIM_THRESHOLD, 2 * largest_from_heap);
  std::size_t size = largest_from_heap - huge_page;
  void* const block = std::malloc(size);
  if (void* start = block; block != nullptr && std::align(huge_page, 1, start, size) != nullptr) {
    madvise(start, size / huge_page * huge_page, MADV_HUGEPAGE);
  }
  std::free(block);
#endif
}

}  // namespace

/// Debian's cpp-httplib sets up TLS as it loads, which costs every command a millisecond.
/// `serve` speaks plain HTTP, so this takes the place of OpenSSL's function.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int OPENSSL_init_ssl(std::uint64_t /*options*/, const void* /*settings*/) { return 1; }

int main(int argc, char** argv) {
  prefer_huge_pages();
  // A write beyond the file size limit then fails with a message, as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  return fabricast::run_command_line({argv + 1, argv + argc}, std::cout, std::cerr);
}
