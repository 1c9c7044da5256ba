// Scores by walking from root to leaf, several walks at a time and without branching on the data.
// It serves single events, and batches when the trees are too large for the Ranker.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <hepgrove/forest.hpp>

namespace hepgrove::detail {

class Walker {
 public:
  /// Slot 0 is for leaves. Each feature then has two: NaN lowest, and NaN highest.
  static constexpr std::size_t slots(std::size_t n_features) { return 1 + 2 * n_features; }

  explicit Walker(const ForestSpec& spec);

  /// Fills `slots(n_features)` keys for each of `n` rows.
  void prepare(const float* rows, std::size_t n, std::uint32_t* keys) const;
  /// Adds the leaves of trees [first, last) to one event's sum.
  void add_one(std::size_t first, std::size_t last, const std::uint32_t* keys, double& sum) const;
  /// The same for `n` events.
  void add_many(std::size_t first, std::size_t last, const std::uint32_t* keys, std::size_t n,
                double* sums) const;

  /// A leaf has `route == 0`: it tests slot 0, which never exceeds anything, and stays put.
  struct Step {
    std::uint32_t value;  // The threshold's key, or the bits of a leaf's float.
    std::uint32_t route;  // The distance to the left child, above 12 bits of slot.
  };

 private:
  struct Root {
    std::uint32_t step;
    std::uint32_t depth;
  };

  std::size_t n_features_;
  std::vector<Step> steps_;
  std::vector<Root> roots_;
};

}  // namespace hepgrove::detail
