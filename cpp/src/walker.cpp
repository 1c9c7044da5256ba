#include "walker.hpp"

#include <algorithm>

#include "order_key.hpp"

namespace hepgrove::detail {
namespace {

constexpr unsigned slot_bits = 12;
static_assert(Walker::slots(limits::features) <= 1u << slot_bits);
static_assert(limits::nodes_per_tree <= 1u << (32 - slot_bits));

// Enough independent walks to hide the latency of their loads.
constexpr std::size_t lanes = 16;
// Shallow trees are walked to their full depth, which is cheaper than asking whether all are done.
constexpr std::uint32_t blind_steps = 8;

std::uint32_t as_unsigned(std::int32_t key) { return static_cast<std::uint32_t>(key) ^ 1u << 31; }

// Moves every lane from its root to its leaf. Lane i reads the keys at `keys + i * stride`.
[[gnu::always_inline]] inline void descend(const Walker::Step* (&at)[lanes], std::uint32_t depth,
                                           const std::uint32_t* keys, std::size_t stride) {
  const auto step_all = [&]() __attribute__((always_inline)) {
    std::uint32_t moved = 0;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes; ++i) {
      const std::uint32_t route = at[i]->route;
      const std::uint32_t key = keys[i * stride + (route & ((1u << slot_bits) - 1))];
      std::size_t distance = route >> slot_bits;
      distance += at[i]->value < key;  // Spelt so that it becomes one add with carry.
      at[i] += distance;
      moved |= route;
    }
    return moved != 0;
  };
  for (std::uint32_t left = std::min(depth, blind_steps); left > 0; --left) step_all();
  for (std::uint32_t done = blind_steps; done < depth && step_all();) ++done;
}

double leaf(const Walker::Step* step) { return bit_cast<float>(step->value); }

}  // namespace

Walker::Walker(const ForestSpec& spec) : n_features_(spec.feature_names.size()) {
  struct Pending {
    std::int32_t node;
    std::size_t step;
    std::uint32_t depth;
  };
  std::vector<Pending> pending;
  for (const Tree& tree : spec.trees) {
    Root root{static_cast<std::uint32_t>(steps_.size()), 0};
    pending.push_back({0, steps_.size(), 0});
    steps_.emplace_back();
    // Depth first, so that the last steps of a walk share their cache lines.
    while (!pending.empty()) {
      const auto [position, step, depth] = pending.back();
      const Node& node = tree.nodes[static_cast<std::size_t>(position)];
      pending.pop_back();
      root.depth = std::max(root.depth, depth);
      if (node.feature < 0) {
        steps_[step] = {bit_cast<std::uint32_t>(node.value), 0};
        continue;
      }
      const std::size_t left = steps_.size();
      const auto slot = static_cast<std::uint32_t>(1 + 2 * node.feature + !node.missing_left);
      const auto distance = static_cast<std::uint32_t>(left - step);
      steps_[step] = {as_unsigned(order_key(node.value)), distance << slot_bits | slot};
      steps_.resize(left + 2);
      pending.push_back({node.right, left + 1, depth + 1});
      pending.push_back({node.left, left, depth + 1});
    }
    roots_.push_back(root);
  }
}

void Walker::prepare(const float* rows, std::size_t n, std::uint32_t* keys) const {
  for (std::size_t row = 0; row < n; ++row) {
    *keys++ = 0;
    for (std::size_t feature = 0; feature < n_features_; ++feature) {
      const std::int32_t key = order_key(*rows++);
      *keys++ = as_unsigned(key);
      *keys++ = as_unsigned(key == lowest_key ? highest_key : key);
    }
  }
}

void Walker::add_one(std::size_t first, std::size_t last, const std::uint32_t* keys,
                     double& sum) const {
  double total = sum;
  for (; first < last; first += lanes) {
    const Step* at[lanes];
    std::uint32_t depth = 0;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes; ++i) {
      const Root root = roots_[std::min(first + i, last - 1)];
      at[i] = &steps_[root.step];
      depth = std::max(depth, root.depth);
    }
    descend(at, depth, keys, 0);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes; ++i)
      if (first + i < last) total += leaf(at[i]);
  }
  sum = total;
}

void Walker::add_many(std::size_t first, std::size_t last, const std::uint32_t* keys, std::size_t n,
                      double* sums) const {
  const std::size_t stride = slots(n_features_), packed = n - n % lanes;
  for (std::size_t tree = first; tree < last; ++tree) {
    const Root root = roots_[tree];
    for (std::size_t event = 0; event < packed; event += lanes) {
      const Step* at[lanes];
      std::fill_n(at, lanes, &steps_[root.step]);
      descend(at, root.depth, keys + event * stride, stride);
#pragma GCC unroll 16
      for (std::size_t i = 0; i < lanes; ++i) sums[event + i] += leaf(at[i]);
    }
  }
  for (std::size_t event = packed; event < n; ++event)
    add_one(first, last, keys + event * stride, sums[event]);
}

}  // namespace hepgrove::detail
