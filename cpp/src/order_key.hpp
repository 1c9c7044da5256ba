// Floats as integers of the same order. Integer compares are quicker, leave room for NaN at
// either end, and do not depend on whether the host program flushes denormals to zero.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

namespace hepgrove::detail {

inline constexpr std::int32_t lowest_key = std::numeric_limits<std::int32_t>::min();
inline constexpr std::int32_t highest_key = std::numeric_limits<std::int32_t>::max();

template <class To, class From>
To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// Both zeros give 0, and NaN gives `lowest_key`, which is below the key of -infinity.
inline std::int32_t order_key(std::int32_t float_bits) {
  const std::int32_t size = float_bits & highest_key, sign = float_bits >> 31;
  return size > 0x7f800000 ? lowest_key : (size ^ sign) - sign;
}

inline std::int32_t order_key(float x) { return order_key(bit_cast<std::int32_t>(x)); }

}  // namespace hepgrove::detail
