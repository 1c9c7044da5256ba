// Scores a forest of stumps with one table look-up per feature, instead of one addition per tree.
//
// That changes the order of the additions, so it is used only where double precision holds every
// partial sum of the float32 leaves exactly. Any order then gives the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <hepgrove/forest.hpp>

#include "order_key.hpp"

namespace hepgrove::detail {

class Stumps {
 public:
  /// Nothing if a tree has more than one split, or if a sum could be rounded.
  static std::optional<Stumps> build(const ForestSpec& spec);

  /// Adds the leaves of one sum to the values of `n <= capacity` rows of `width` features.
  template <std::size_t capacity>
  void add(std::size_t sum, const float* rows, std::size_t n, std::size_t width,
           double* values) const {
    std::int32_t keys[capacity], ranks[capacity];
    for (const Table& table : tables_[sum]) {
      const std::int32_t* edges = table.edges.data();
      for (std::size_t i = 0; i < n; ++i)
        keys[i] = bit_cast<std::int32_t>(rows[i * width + table.feature]);
      // All rows meet the same edge first, so that step is done with vector instructions.
      const std::int32_t first = table.first_step, middle = edges[first - 1];
      for (std::size_t i = 0; i < n; ++i) {
        keys[i] = order_key(keys[i]);
        ranks[i] = first & -(keys[i] > middle);
      }
      for (std::int32_t step = first / 2; step > 0; step /= 2)
        for (std::size_t i = 0; i < n; ++i)
          ranks[i] += step & -(keys[i] > edges[ranks[i] + step - 1]);
      for (std::size_t i = 0; i < n; ++i) values[i] += table.totals.data()[ranks[i]];
    }
  }

 private:
  struct Table {
    std::size_t feature;
    std::int32_t first_step;
    std::vector<std::int32_t> edges;  // The key of NaN, the thresholds' keys, then padding.
    std::vector<double> totals;       // By the number of edges below a key.
  };

  std::vector<std::vector<Table>> tables_;  // By sum.
};

}  // namespace hepgrove::detail
