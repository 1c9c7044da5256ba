#include <hepgrove/pairing.hpp>

#include <stdexcept>
#include <tuple>
#include <vector>

namespace hepgrove {
namespace {

// A pair, and its mass or its term of chi-squared.
struct Keyed {
  double key;
  Pair pair;
};

constexpr std::size_t most_unsorted = 6;

double cost(const Keyed& a, const Keyed& b, bool is_chi2) {
  return is_chi2 ? a.key + b.key : std::abs(a.key - b.key);
}

// Tries every choice, in lexical order. `pairs` are in that order too.
std::array<Pair, 2> best_of_all(const Keyed* pairs, std::size_t n, bool is_chi2) {
  const auto at = [&](std::size_t i, std::size_t j) {
    return pairs + i * (2 * n - i - 3) / 2 + j - 1;
  };
  const Keyed *first = at(0, 1), *second = at(2, 3);
  double least = cost(*first, *second, is_chi2);
  for_each_pair(n, [&](auto i, auto j) {
    for (std::size_t k = i + 1; k < n; ++k)
      for (std::size_t l = k + 1; l < n && k != j; ++l) {
        const double found = cost(*at(i, j), *at(k, l), is_chi2);
        const bool is_better = (l != j) & (found < least);
        first = is_better ? at(i, j) : first;
        second = is_better ? at(k, l) : second;
        least = is_better ? found : least;
      }
  });
  return {first->pair, second->pair};
}

// That takes n^4 steps. With the pairs sorted, the cost only rises along the list, so each search
// ends after a few.
std::array<Pair, 2> best_of_sorted(std::vector<Keyed>& pairs, bool is_chi2) {
  std::sort(pairs.begin(), pairs.end(), [](auto& a, auto& b) { return a.key < b.key; });
  const auto positions = [](const std::array<Pair, 2>& p) {
    return std::tuple(p[0].first, p[0].second, p[1].first, p[1].second);
  };
  std::array<Pair, 2> best;
  double least = std::numeric_limits<double>::infinity();
  for (auto low = pairs.begin(); low != pairs.end(); ++low) {
    for (auto high = low + 1; high != pairs.end(); ++high) {
      const double own = cost(*low, *high, is_chi2);
      if (own > least) break;
      const Pair &a = low->pair, &b = high->pair;
      if (a.first == b.first || a.first == b.second || a.second == b.first || a.second == b.second)
        continue;
      const auto found = a.first < b.first ? std::array{a, b} : std::array{b, a};
      if (own < least || positions(found) < positions(best)) best = found, least = own;
    }
  }
  return best;
}

}  // namespace

std::array<Pair, 2> best_two_pairs(Particles objects, std::optional<double> target) {
  const std::size_t n = objects.size();
  if (n < 4) return {};
  if (n > most_paired) throw std::invalid_argument("more than 1000 objects cannot be paired");
  thread_local std::pair<std::vector<FourMomentum>, std::vector<Keyed>> scratch;
  std::vector<FourMomentum>& momenta = scratch.first;
  std::vector<Keyed>& pairs = scratch.second;
  momenta.resize(n), pairs.resize(n * (n - 1) / 2);
  for (std::size_t i = 0; i < n; ++i) momenta[i] = FourMomentum(objects[i]);
  Keyed* next = pairs.data();
  for_each_pair(n, [&](auto i, auto j) {
    const double mass = (momenta[i] + momenta[j]).mass();
    const double key = target ? (mass - *target) * (mass - *target) : mass;
    if (!std::isfinite(key)) throw std::invalid_argument("a momentum is NaN or too large");
    *next++ = {key, {static_cast<int>(i), static_cast<int>(j), mass}};
  });
  return n <= most_unsorted ? best_of_all(pairs.data(), n, target.has_value())
                            : best_of_sorted(pairs, target.has_value());
}

}  // namespace hepgrove
