// Ordering and pairing of the objects in one event.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>

#include <hepgrove/kinematics.hpp>

namespace hepgrove {

/// Sorts by falling pT. Ties keep their order, and nothing is allocated.
inline void sort_by_pt(Particle* first, Particle* last) {
  for (Particle* next = first; next != last; ++next) {
    const Particle moved = *next;
    Particle* place = next;
    for (; place != first && place[-1].pt < moved.pt; --place) *place = place[-1];
    *place = moved;
  }
}

/// Calls `visit(i, j)` for every i < j < n, in lexical order.
template <class Visit>
void for_each_pair(std::size_t n, Visit visit) {
  for (std::size_t i = 0; i < n; ++i)
    for (std::size_t j = i + 1; j < n; ++j) visit(i, j);
}

/// Same flavour, opposite sign.
inline bool is_sfos(const Particle& a, const Particle& b) {
  return (a.flavor == b.flavor) & (static_cast<long long>(a.charge) * b.charge < 0);
}

inline int count_sfos(Particles leptons) {
  int count = 0;
  for_each_pair(leptons.size(), [&](auto i, auto j) { count += is_sfos(leptons[i], leptons[j]); });
  return count;
}

/// The smallest distance between two objects; infinite if there is no pair.
inline double min_delta_r(Particles objects) {
  double least = std::numeric_limits<double>::infinity();
  for_each_pair(objects.size(),
                [&](auto i, auto j) { least = std::min(least, delta_r(objects[i], objects[j])); });
  return least;
}

/// The distance to the nearest of `others`; infinite if there is none.
inline double nearest_delta_r(const Particle& object, Particles others) {
  double least = std::numeric_limits<double>::infinity();
  for (const Particle& other : others) least = std::min(least, delta_r(object, other));
  return least;
}

/// Positions in a collection, `first < second`; -1 and NaN if no pair qualifies.
struct Pair {
  int first = -1;
  int second = -1;
  double mass = std::numeric_limits<double>::quiet_NaN();
};

/// The pair with mass nearest `target`, among SFOS pairs if `sfos`. The earliest wins a tie.
/// `momenta` holds the objects' four-momenta, which callers often need again.
inline Pair best_pair(Particles objects, const FourMomentum* momenta, double target, bool sfos) {
  Pair best;
  for_each_pair(objects.size(), [&](auto i, auto j) {
    if (sfos && !is_sfos(objects[i], objects[j])) return;
    const double mass = (momenta[i] + momenta[j]).mass();
    if (best.first < 0 || std::abs(mass - target) < std::abs(best.mass - target))
      best = {static_cast<int>(i), static_cast<int>(j), mass};
  });
  return best;
}

inline constexpr std::size_t most_paired = 1000;

/// The two pairs with no object in common whose masses are nearest each other or, with a `target`,
/// have the least sum of squared distances from it. The earliest win a tie, and the first pair
/// holds the earliest object. With fewer than four objects, neither pair qualifies. It allocates
/// only when a thread meets more objects than before. Throws std::invalid_argument beyond
/// `most_paired` objects.
std::array<Pair, 2> best_two_pairs(Particles objects, std::optional<double> target = {});

}  // namespace hepgrove
