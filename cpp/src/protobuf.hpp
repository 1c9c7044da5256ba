// Just enough of the protobuf wire format to read an ONNX file without a dependency.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include <hepgrove/forest.hpp>

#include "order_key.hpp"

namespace hepgrove::detail {

/// Steps through the fields of one message. Throws ModelError on any malformed byte.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const std::uint64_t tag = varint(rest_);
    number_ = tag >> 3;
    wire_ = tag & 7;
    if (wire_ == wire_varint) {
      integer_ = varint(rest_);
    } else if (wire_ == wire_bytes) {
      const std::uint64_t size = varint(rest_);
      bytes_ = take(rest_, size);
    } else {
      expect(wire_ == wire_fixed32 || wire_ == wire_fixed64);
      bytes_ = take(rest_, wire_ == wire_fixed32 ? 4 : 8);
    }
    return true;
  }

  std::uint64_t number() const { return number_; }

  std::string_view bytes() const {
    expect(wire_ == wire_bytes);
    return bytes_;
  }

  /// Calls `visit` with each value of this field, which may be packed.
  template <class Visit>
  void each_integer(Visit visit) const {
    if (wire_ == wire_varint) return visit(integer_);
    for (std::string_view packed = bytes(); !packed.empty();) visit(varint(packed));
  }

  /// For `float` or `double`.
  template <class Real, class Visit>
  void each_real(Visit visit) const {
    using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
    const bool single = wire_ == (sizeof(Real) == 4 ? wire_fixed32 : wire_fixed64);
    for (std::string_view packed = single ? bytes_ : bytes(); !packed.empty();) {
      Bits bits = 0, shift = 0;
      for (const char byte : take(packed, sizeof(Real))) {
        bits |= Bits{static_cast<std::uint8_t>(byte)} << shift;
        shift += 8;
      }
      visit(bit_cast<Real>(bits));
    }
  }

 private:
  enum : std::uint64_t { wire_varint = 0, wire_fixed64 = 1, wire_bytes = 2, wire_fixed32 = 5 };

  static void expect(bool holds) {
    if (!holds) throw ModelError("this is not an ONNX file, or it is damaged or cut off");
  }

  static std::string_view take(std::string_view& from, std::uint64_t size) {
    expect(size <= from.size());
    const std::string_view taken(from.data(), size);
    from.remove_prefix(size);
    return taken;
  }

  static std::uint64_t varint(std::string_view& from) {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      expect(shift < 64);
      const auto byte = static_cast<std::uint8_t>(take(from, 1)[0]);
      value |= std::uint64_t{byte & 0x7fu} << shift;
      if (byte < 0x80) return value;
    }
  }

  std::string_view rest_, bytes_;
  std::uint64_t number_ = 0, wire_ = 0, integer_ = 0;
};

}  // namespace hepgrove::detail
