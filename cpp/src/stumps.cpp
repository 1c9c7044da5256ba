#include "stumps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace hepgrove::detail {
namespace {

// Every term is a multiple of the smallest one's last bit. So is any sum or difference of terms,
// which is therefore exact while it stays below 2^53 of those bits.
bool adds_exactly(const ForestSpec& spec) {
  double size = 0, smallest = std::numeric_limits<double>::infinity();
  const auto count = [&](double term) {
    size += std::abs(term);
    if (term != 0) smallest = std::min(smallest, std::abs(term));
  };
  for (float base : spec.base) count(base);
  for (const Tree& tree : spec.trees)
    for (const Node& node : tree.nodes)
      if (node.feature < 0) count(node.value);
  constexpr int spare_bits =
      std::numeric_limits<double>::digits - std::numeric_limits<float>::digits;
  return size < std::ldexp(smallest, spare_bits - 1);
}

}  // namespace

std::optional<Stumps> Stumps::build(const ForestSpec& spec) {
  const auto is_stump = [](const Tree& tree) { return tree.nodes.size() <= 3; };
  if (!std::all_of(spec.trees.begin(), spec.trees.end(), is_stump) || !adds_exactly(spec))
    return std::nullopt;

  struct Steps {
    double missing = 0, lowest = 0;
    std::map<std::int32_t, double> rises;  // By threshold.
  };
  std::map<std::pair<std::size_t, std::size_t>, Steps> by_sum_and_feature;
  for (const Tree& tree : spec.trees) {
    const Node& root = tree.nodes.front();
    const bool is_split = root.feature >= 0;
    const double left = tree.nodes[is_split].value, right = tree.nodes.back().value;
    Steps& steps = by_sum_and_feature[{tree.sum, is_split ? root.feature : 0}];
    steps.missing += root.missing_left ? left : right;
    steps.lowest += left;
    if (is_split) steps.rises[order_key(root.value)] += right - left;
  }

  Stumps stumps;
  stumps.tables_.resize(spec.base.size());
  for (const auto& [place, steps] : by_sum_and_feature) {
    Table table{place.second, 1, {lowest_key}, {steps.missing, steps.lowest}};
    for (const auto& [key, rise] : steps.rises) {
      table.edges.push_back(key);
      table.totals.push_back(table.totals.back() + rise);
    }
    std::size_t step = 1;
    while (2 * step <= table.edges.size()) step *= 2;
    table.first_step = static_cast<std::int32_t>(step);
    table.edges.resize(2 * step - 1, highest_key);
    stumps.tables_[place.first].push_back(std::move(table));
  }
  return stumps;
}

}  // namespace hepgrove::detail
