#include "canonical.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <string>

namespace hepgrove::detail {
namespace {

void require(bool holds, const char* problem) {
  if (!holds) throw ModelError(problem);
}

void require_count(std::size_t count, std::size_t most, const char* what) {
  if (count == 0 || count > most)
    throw ModelError("the model has " + std::to_string(count) + " " + what + "; from 1 to " +
                     std::to_string(most) + " are supported");
}

std::vector<Node> breadth_first(const std::vector<Node>& nodes, std::size_t n_features) {
  require_count(nodes.size(), limits::nodes_per_tree, "nodes in one tree");
  std::vector<bool> seen(nodes.size());
  std::vector<Node> ordered;
  ordered.reserve(nodes.size());
  const auto append = [&](std::int32_t position) {
    const auto at = static_cast<std::size_t>(position);
    require(at < nodes.size(), "a node's child lies outside its tree");
    require(!seen[at], "a node is reached twice, so the model is not made of trees");
    seen[at] = true;
    ordered.push_back(nodes[at]);
    return static_cast<std::int32_t>(ordered.size() - 1);
  };
  append(0);
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    const Node node = ordered[i];
    if (node.feature < 0) {
      require(std::isfinite(node.value), "a leaf's value is not finite");
      ordered[i] = {-1, node.value, 0, 0, false};
      continue;
    }
    require(static_cast<std::size_t>(node.feature) < n_features,
            "a node tests a feature that the model does not have");
    require(!std::isnan(node.value), "a threshold is NaN");
    const std::int32_t left = append(node.left), right = append(node.right);
    ordered[i] = {node.feature, node.value, left, right, node.missing_left};
  }
  return ordered;
}

}  // namespace

ForestSpec canonical(ForestSpec spec) {
  const auto& names = spec.feature_names;
  require_count(names.size(), limits::features, "features");
  require(std::set<std::string>(names.begin(), names.end()).size() == names.size(),
          "two features have the same name");
  for (const std::string& name : names)
    require(!name.empty() && name.find('\n') == std::string::npos,
            "a feature's name is empty or holds a line break");

  require_count(spec.n_outputs, limits::outputs, "outputs");
  require(spec.base.size() % spec.n_outputs == 0, "each group needs one base value per output");
  require_count(spec.base.size() / spec.n_outputs, limits::groups, "groups");
  for (float base : spec.base) require(std::isfinite(base), "a base value is not finite");

  require(spec.matrix.empty() || spec.matrix.size() == names.size() * names.size(),
          "the matrix needs one row and one column per feature");
  for (double entry : spec.matrix) require(std::isfinite(entry), "the matrix is not finite");
  require(spec.matrix.empty() || !spec.missing_range,
          "a model cannot have both a matrix and a marker for missing values");

  require_count(spec.trees.size(), limits::trees, "trees");
  std::size_t n_nodes = 0;
  for (const Tree& tree : spec.trees) n_nodes += tree.nodes.size();
  require_count(n_nodes, limits::nodes, "nodes");
  for (Tree& tree : spec.trees) {
    require(tree.sum < spec.base.size(), "a tree adds to an output that the model does not have");
    tree.nodes = breadth_first(tree.nodes, names.size());
  }
  // ONNX Runtime drops the base value of a sum that no tree adds to.
  const std::vector<std::size_t> starts = sum_starts(spec);
  for (std::size_t sum = 0; sum < spec.base.size(); ++sum)
    if (starts[sum] == starts[sum + 1]) spec.trees.push_back({{{-1, 0, 0, 0, false}}, sum});
  std::stable_sort(spec.trees.begin(), spec.trees.end(),
                   [](const Tree& a, const Tree& b) { return a.sum < b.sum; });
  return spec;
}

std::vector<std::size_t> sum_starts(const ForestSpec& spec) {
  std::vector<std::size_t> starts(spec.base.size() + 1);
  for (const Tree& tree : spec.trees) ++starts[tree.sum + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

}  // namespace hepgrove::detail
