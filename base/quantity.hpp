#pragma once

#include <compare>

namespace fabricast {

/// A number with a dimension, stored in SI units. Build and read one with the functions below.
template <class Dimension>
class Quantity {
 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(double si) : si_(si) {}
  [[nodiscard]] constexpr double si() const { return si_; }

  friend constexpr auto operator<=>(Quantity, Quantity) = default;
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity(a.si_ + b.si_); }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity(a.si_ - b.si_); }
  friend constexpr Quantity operator*(Quantity a, double k) { return Quantity(a.si_ * k); }
  friend constexpr Quantity operator*(double k, Quantity a) { return a * k; }
  friend constexpr Quantity operator/(Quantity a, double k) { return Quantity(a.si_ / k); }
  friend constexpr double operator/(Quantity a, Quantity b) { return a.si_ / b.si_; }
  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  constexpr Quantity& operator*=(double k) { return *this = *this * k; }

 private:
  double si_ = 0;
};

using Bytes = Quantity<struct BytesDimension>;
using Duration = Quantity<struct DurationDimension>;
/// Bytes per second, in one direction.
using Rate = Quantity<struct RateDimension>;
using Flops = Quantity<struct FlopsDimension>;
using FlopRate = Quantity<struct FlopRateDimension>;
using Power = Quantity<struct PowerDimension>;

constexpr Duration operator/(Bytes size, Rate rate) { return Duration(size.si() / rate.si()); }
constexpr Rate operator/(Bytes size, Duration time) { return Rate(size.si() / time.si()); }
constexpr Bytes operator*(Rate rate, Duration time) { return Bytes(rate.si() * time.si()); }
constexpr Duration operator/(Flops work, FlopRate rate) { return Duration(work.si() / rate.si()); }
constexpr FlopRate operator/(Flops work, Duration time) { return FlopRate(work.si() / time.si()); }

constexpr Bytes bytes(double n) { return Bytes(n); }
constexpr Bytes kib(double n) { return Bytes(n * 1024); }
constexpr Bytes mib(double n) { return kib(n * 1024); }
constexpr Bytes gib(double n) { return mib(n * 1024); }
constexpr Bytes gigabytes(double n) { return Bytes(n * 1e9); }
constexpr Duration seconds(double n) { return Duration(n); }
constexpr Duration milliseconds(double n) { return Duration(n / 1e3); }
constexpr Duration microseconds(double n) { return Duration(n / 1e6); }
constexpr Rate gb_per_s(double n) { return Rate(n * 1e9); }
constexpr Flops flops(double n) { return Flops(n); }
constexpr FlopRate tflops(double n) { return FlopRate(n * 1e12); }
constexpr Power watts(double n) { return Power(n); }

constexpr double in_bytes(Bytes size) { return size.si(); }
constexpr double in_gb(Bytes size) { return size.si() / 1e9; }
constexpr double in_seconds(Duration time) { return time.si(); }
constexpr double in_ms(Duration time) { return time.si() * 1e3; }
constexpr double in_us(Duration time) { return time.si() * 1e6; }
constexpr double in_gb_s(Rate rate) { return rate.si() / 1e9; }
constexpr double in_tflops(FlopRate rate) { return rate.si() / 1e12; }
constexpr double in_watts(Power power) { return power.si(); }

}  // namespace fabricast
