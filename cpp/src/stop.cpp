#include <hepgrove/stop.hpp>

#include <algorithm>
#include <stdexcept>

#include <hepgrove/stransverse.hpp>

namespace hepgrove::stop {

Features features(const Particle& lepton, Particles b_jets, Particles light_jets,
                  const Particle& missing) {
  const std::size_t n_jets = b_jets.size() + light_jets.size();
  if (n_jets < 3) throw std::invalid_argument("an event needs at least three jets");
  Features values;
  float* next = values.data();
  const auto append = [&](auto... more) { ((*next++ = static_cast<float>(more)), ...); };
  append(scalar_pt_sum(b_jets) + scalar_pt_sum(light_jets), missing.pt,
         transverse_mass(lepton, missing),
         std::min(mt2w(lepton, b_jets, light_jets, missing), largest_mt2w), n_jets, b_jets.size(),
         lepton.pt, lepton.eta, lepton.phi);
  const Particle *b = b_jets.begin(), *light = light_jets.begin();
  for (int rank = 0; rank < 3; ++rank) {
    const bool tagged = light == light_jets.end() || (b != b_jets.end() && b->pt >= light->pt);
    const Particle& jet = tagged ? *b++ : *light++;
    append(jet.pt, jet.eta, jet.phi, jet.mass);
  }
  return values;
}

}  // namespace hepgrove::stop
