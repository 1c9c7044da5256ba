#include <hepgrove/pairing.hpp>

#include <stdexcept>
#include <tuple>
#include <vector>

namespace hepgrove {

// Trying all pairs of pairs takes n^4 steps. With the pairs sorted, by mass or by their term of
// chi-squared, the cost only rises along the list, so each search ends after a few.
std::array<Pair, 2> best_two_pairs(Particles objects, std::optional<double> target) {
  if (objects.size() > most_paired) throw std::invalid_argument("too many objects to pair");
  thread_local std::vector<FourMomentum> momenta;
  thread_local std::vector<std::pair<double, Pair>> sorted;
  momenta.clear(), sorted.clear();
  for (const Particle& object : objects) momenta.emplace_back(object);
  for_each_pair(objects.size(), [&](auto i, auto j) {
    const double mass = (momenta[i] + momenta[j]).mass();
    const double key = target ? (mass - *target) * (mass - *target) : mass;
    if (!std::isfinite(key)) throw std::invalid_argument("a momentum is NaN or too large");
    sorted.push_back({key, {static_cast<int>(i), static_cast<int>(j), mass}});
  });
  std::sort(sorted.begin(), sorted.end(), [](auto& a, auto& b) { return a.first < b.first; });

  const auto positions = [](const std::array<Pair, 2>& p) {
    return std::tuple(p[0].first, p[0].second, p[1].first, p[1].second);
  };
  std::array<Pair, 2> best;
  double least = std::numeric_limits<double>::infinity();
  for (auto low = sorted.begin(); low != sorted.end(); ++low) {
    for (auto high = low + 1; high != sorted.end(); ++high) {
      const double cost = target ? high->first + low->first : high->first - low->first;
      if (cost > least) break;
      const Pair &a = low->second, &b = high->second;
      if (a.first == b.first || a.first == b.second || a.second == b.first || a.second == b.second)
        continue;
      const auto found = a.first < b.first ? std::array{a, b} : std::array{b, a};
      if (cost < least || positions(found) < positions(best)) best = found, least = cost;
    }
  }
  return best;
}

}  // namespace hepgrove
