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

  /// The total of the leaves that one event adds to a sum.
  double total(std::size_t sum, const float* row) const {
    double found = 0;
    for (const Table& table : tables_[sum]) {
      const std::int32_t key = order_key(row[table.feature]);
      const std::int32_t* edges = table.edges.data();
      std::size_t rank = 0;
      for (std::size_t step = table.first_step; step > 0; step /= 2)
        rank += step & -static_cast<std::size_t>(key > edges[rank + step - 1]);
      found += table.totals[rank];
    }
    return found;
  }

 private:
  struct Table {
    std::size_t feature, first_step;
    std::vector<std::int32_t> edges;  // The key of NaN, the thresholds' keys, then padding.
    std::vector<double> totals;       // By the number of edges below a key.
  };

  std::vector<std::vector<Table>> tables_;  // By sum.
};

}  // namespace hepgrove::detail
