#include <hepgrove/trilepton.hpp>

#include <algorithm>
#include <stdexcept>

#include <hepgrove/pairing.hpp>

namespace hepgrove::trilepton {

Features features(Particles leptons, Particles jets, const Particle& missing, double target_mass) {
  if (leptons.size() != 3) throw std::invalid_argument("an event needs exactly three leptons");
  const Particle &l1 = leptons[0], &l2 = leptons[1], &l3 = leptons[2];
  if (l1.pt < l2.pt || l2.pt < l3.pt)
    throw std::invalid_argument("an event needs its leptons sorted by falling pT");
  const FourMomentum momenta[] = {FourMomentum(l1), FourMomentum(l2), FourMomentum(l3)};
  const Pair z = best_pair(leptons, momenta, target_mass, true);
  if (z.first < 0) throw std::invalid_argument("an event needs an SFOS lepton pair");

  const Particle& from_w = leptons[static_cast<std::size_t>(3 - z.first - z.second)];
  const double m_3l = (momenta[0] + momenta[1] + momenta[2]).mass();
  const double ht_lep = scalar_pt_sum(leptons), ht_jet = scalar_pt_sum(jets), met = missing.pt;
  const std::array<double, feature_names.size()> values = {l1.pt,
                                                           l2.pt,
                                                           l3.pt,
                                                           delta_r(l1, l2),
                                                           delta_r(l1, l3),
                                                           delta_r(l2, l3),
                                                           delta_phi(l1, missing),
                                                           delta_phi(l2, missing),
                                                           delta_phi(l3, missing),
                                                           static_cast<double>(jets.size()),
                                                           met,
                                                           static_cast<double>(count_sfos(leptons)),
                                                           z.mass,
                                                           transverse_mass(from_w, missing),
                                                           m_3l,
                                                           m_3l - z.mass,
                                                           ht_lep,
                                                           ht_jet,
                                                           ht_lep + met,
                                                           ht_jet + met,
                                                           ht_lep + ht_jet + met};
  Features rounded;
  std::transform(values.begin(), values.end(), rounded.begin(),
                 [](double value) { return static_cast<float>(value); });
  return rounded;
}

}  // namespace hepgrove::trilepton
