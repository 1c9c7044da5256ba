#pragma once

#include <cstddef>
#include <vector>

#include <hepgrove/forest.hpp>

namespace hepgrove::detail {

/// Checks a model, throwing ModelError, and brings it to the form that the engines rely on: trees
/// ordered by sum and otherwise as given; nodes breadth-first, all reachable, `right == left + 1`.
ForestSpec canonical(ForestSpec spec);

/// Where the trees of each sum start in a canonical model, and where the last ones end.
std::vector<std::size_t> sum_starts(const ForestSpec& spec);

}  // namespace hepgrove::detail
