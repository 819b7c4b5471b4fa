#include "base/units.hpp"

#include "tests/support/checks.hpp"

namespace fabricast::testing {

TEST_CASE("sizes are decimal or binary as their unit says") {
  CHECK(in_bytes(parse_bytes("1 GB", "")) == 1e9);
  CHECK(in_bytes(parse_bytes("1GiB", "")) == 1073741824);
  CHECK(in_bytes(parse_bytes("4k", "")) == 4096);
  CHECK(in_bytes(parse_bytes("1e3", "")) == 1000);
}

TEST_CASE("bits are never taken for bytes") {
  CHECK(in_gb_s(parse_rate("400 Gb/s", "")) == 50);
  CHECK(in_gb_s(parse_rate("400Gbps", "")) == 50);
  CHECK(in_gb_s(parse_rate("400 gbit/s", "")) == 50);
  CHECK(in_gb_s(parse_rate("64 GB/s", "")) == 64);
  CHECK_CONTAINS(error_of([] { return parse_rate("64 gb/s", "x"); }), "bits or bytes");
  CHECK_CONTAINS(error_of([] { return parse_rate("64", "x"); }), "needs a unit");
}

TEST_CASE("impossible quantities are refused") {
  for (const char* text : {"nan GB/s", "-1 GB/s", "0 GB/s", "1e400 GB/s", "1e30 GB/s", ""}) {
    CHECK_THROWS_AS(parse_rate(text, "x"), InputError);
  }
}

TEST_CASE("GPU lists take ranges, commas and spaces") {
  CHECK(parse_gpu_list("0-3", "") == GpuList{0, 1, 2, 3});
  CHECK(parse_gpu_list("5 4, 0 - 1", "") == GpuList{5, 4, 0, 1});
  CHECK(to_text(GpuList{0, 1, 2, 5}) == "0-2,5");
  CHECK_CONTAINS(error_of([] { return parse_gpu_list("0-2,1", ""); }), "listed twice");
  CHECK_CONTAINS(error_of([] { return parse_gpu_list("3-1", ""); }), "cannot read");
}

}  // namespace fabricast::testing
