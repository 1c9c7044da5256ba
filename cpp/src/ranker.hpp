// Scores 256 events at once, by testing every node of a tree with byte-wide vector compares.
//
// Each feature is first replaced by its rank among the forest's thresholds. A "plane" holds one
// byte of rank per event, for a window of 255 thresholds and one direction of NaN. Leaves are
// numbered from left to right, and each event keeps the number of the leftmost leaf that it can
// still reach. Nodes are visited parents first: an event that is at a node and exceeds its
// threshold moves on to the first leaf of the right child.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <hepgrove/forest.hpp>

namespace hepgrove::detail {

class Ranker {
 public:
  static constexpr std::size_t block = 256;
  static constexpr std::size_t max_planes = 512;
  struct alignas(64) Planes {
    std::int8_t bytes[max_planes * block];
  };

  /// Nothing if a tree has more than 256 leaves, or the forest too many distinct thresholds.
  static std::optional<Ranker> build(const ForestSpec& spec);

  /// Ranks `n <= block` rows.
  void prepare(const float* rows, std::size_t n, Planes& planes) const;
  /// Adds the leaves of trees [first, last) to the `n` events' sums.
  void add(std::size_t first, std::size_t last, const Planes& planes, std::size_t n,
           double* sums) const;

 private:
  struct Plane {
    std::uint32_t offset;  // In Planes::bytes.
    std::int32_t first_rank;
    bool missing_left;
  };
  struct Feature {
    std::size_t column;
    std::vector<std::int32_t> thresholds;  // Sorted keys, padded to end just before a pivot.
    std::int32_t stride;                   // Every stride-th of them is a pivot.
    std::vector<Plane> planes;
  };
  struct Test {  // Each byte stands four times, since a 32-bit broadcast is only a load.
    std::uint32_t plane;
    std::uint32_t rank;
    std::uint32_t at;
    std::uint32_t to;
  };
  struct Start {
    std::uint32_t test;
    std::uint32_t leaf;
  };
  struct Kernels;

  Ranker() = default;

  std::size_t n_features_ = 0;
  std::vector<Feature> features_;
  std::vector<Test> tests_;
  std::vector<double> leaves_;
  std::vector<Start> starts_;  // One per tree, and the end.
  bool avx2_ = false;
};

}  // namespace hepgrove::detail
