#include <hepgrove/dihiggs.hpp>

#include <algorithm>
#include <limits>
#include <utility>

#include <hepgrove/pairing.hpp>

namespace hepgrove::dihiggs {

Features features(Particles b_jets, Particles light_jets, const Particle& missing,
                  std::optional<double> mass) {
  Features values;
  values.fill(std::numeric_limits<float>::quiet_NaN());
  float* next = values.data();
  const auto append = [&](auto... more) { ((*next++ = static_cast<float>(more)), ...); };
  const std::size_t n_jets = b_jets.size() + light_jets.size();
  append(n_jets, b_jets.size(), missing.pt, scalar_pt_sum(b_jets) + scalar_pt_sum(light_jets));
  if (n_jets < 4) return values;

  std::array<Particle, 4> filled;
  for (std::size_t i = 0; i < 4; ++i)
    filled[i] = i < b_jets.size() ? b_jets[i] : light_jets[i - b_jets.size()];
  const Particles jets = b_jets.size() > 4 ? b_jets : Particles(filled);
  const auto jet = [&](int position) -> auto& { return jets[static_cast<std::size_t>(position)]; };
  const auto sum = [&](const Pair& pair) {
    return FourMomentum(jet(pair.first)) + FourMomentum(jet(pair.second));
  };

  std::array<Pair, 2> pairs = best_two_pairs(jets, mass);
  const FourMomentum first = sum(pairs[0]), second = sum(pairs[1]);
  std::array<Particle, 2> h = {first.particle(), second.particle()};
  if (h[1].pt > h[0].pt) std::swap(h[0], h[1]), std::swap(pairs[0], pairs[1]);
  const Particle hh = (first + second).particle();
  append(hh.mass, hh.pt, hh.eta, hh.phi, delta_r(h[0], h[1]), delta_phi(h[0], h[1]));
  for (std::size_t k = 0; k < 2; ++k) {
    const Particle &a = jet(pairs[k].first), &b = jet(pairs[k].second);
    append(h[k].mass, h[k].pt, h[k].eta, h[k].phi, delta_r(a, b), delta_phi(a, b));
  }

  std::array<int, 4> chosen = {pairs[0].first, pairs[0].second, pairs[1].first, pairs[1].second};
  std::sort(chosen.begin(), chosen.end(),
            [&](int a, int b) { return std::pair(-jet(a).pt, a) < std::pair(-jet(b).pt, b); });
  for (const int position : chosen)
    append(jet(position).pt, jet(position).eta, jet(position).phi,
           static_cast<std::size_t>(position) < b_jets.size());
  return values;
}

}  // namespace hepgrove::dihiggs
