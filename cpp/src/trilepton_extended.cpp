#include <hepgrove/trilepton.hpp>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include <hepgrove/pairing.hpp>
#include <hepgrove/stransverse.hpp>

namespace hepgrove::trilepton {
namespace {

constexpr double no_jet = -1, far = 9, large = std::numeric_limits<double>::max();

// The momentum of a massless particle in the frame that moves along the beam at `rapidity`.
double momentum_at(const Particle& p, double rapidity) {
  return p.pt * std::cosh(p.eta - rapidity);
}

}  // namespace

ExtendedFeatures extended_features(Particles leptons, Particles jets, const Particle& missing,
                                   double target_mass) {
  if (leptons.size() != 3) throw std::invalid_argument("an event needs exactly three leptons");
  const FourMomentum momenta[] = {FourMomentum(leptons[0]), FourMomentum(leptons[1]),
                                  FourMomentum(leptons[2])};
  const Pair z = best_pair(leptons, momenta, target_mass, true);
  if (z.first < 0) throw std::invalid_argument("an event needs an SFOS lepton pair");
  const auto sum = [&](Pair pair) { return momenta[pair.first] + momenta[pair.second]; };
  const auto lepton = [&](int i) { return leptons[static_cast<std::size_t>(i)]; };

  ExtendedFeatures values;
  float* next = values.data();
  const auto append = [&](auto... more) { ((*next++ = static_cast<float>(more)), ...); };

  double sfos_most = 0, os_least = large, os_most = 0, most = 0;
  for_each_pair(3, [&](auto i, auto j) {
    const double mass = (momenta[i] + momenta[j]).mass();
    most = std::max(most, mass);
    if (is_sfos(leptons[i], leptons[j])) sfos_most = std::max(sfos_most, mass);
    if (leptons[i].charge != leptons[j].charge)
      os_least = std::min(os_least, mass), os_most = std::max(os_most, mass);
  });
  // With a small mass gap, the neutralino's leptons are the lightest SFOS pair, not the nearest Z.
  const Pair light = best_pair(leptons, momenta, 0, true);
  append(light.mass, sfos_most, std::abs(z.mass - target_mass), os_least, os_most, most);

  const Particle a = lepton(light.first), b = lepton(light.second), pair = sum(light).particle();
  const Particle third = lepton(3 - light.first - light.second);
  const FourMomentum total = momenta[0] + momenta[1] + momenta[2];
  const double rapidity = total.rapidity();
  append(pair.pt, delta_r(a, b), std::abs(a.eta - b.eta),
         momentum_at(a, rapidity) + momentum_at(b, rapidity));
  append(third.pt, std::abs(third.eta), transverse_mass(third, missing),
         momentum_at(third, rapidity), delta_phi(third, pair), delta_r(third, pair),
         std::abs(third.eta - sum(light).rapidity()));

  const double gap_100 = mt2(pair, third, missing, 100) - 100;
  append(mt2(pair, third, missing), gap_100, mt2(pair, third, missing, 400) - 400,
         gap_100 - light.mass,
         mt2(sum(z).particle(), lepton(3 - z.first - z.second), missing, 100) - 100,
         mt2(a.charge != third.charge ? a : b, third, missing));

  // In top pairs, the softer lepton of the same-sign two mostly comes from a b quark.
  const int odd = lepton(0).charge == lepton(1).charge   ? 2
                  : lepton(0).charge == lepton(2).charge ? 1
                                                         : 0;
  const int hard = odd == 0 ? 1 : 0;
  const Particle soft = lepton(odd == 2 ? 1 : 2);
  append(transverse_mass(lepton(odd), missing), (momenta[odd] + momenta[hard]).mass(), soft.pt,
         transverse_mass(soft, missing), soft.flavor == lepton(odd).flavor);

  double least_mt = large, nearest_jet = far;
  int n_muons = 0, charge = 0;
  for (const Particle& each : leptons) {
    append(std::abs(each.eta));
    least_mt = std::min(least_mt, transverse_mass(each, missing));
    nearest_jet = std::min(nearest_jet, nearest_delta_r(each, jets));
    n_muons += each.flavor == 1, charge += each.charge;
  }
  const Particle all = total.particle();
  append(least_mt, n_muons, charge, all.pt, std::abs(rapidity), delta_phi(all, missing));

  // The leptons and the missing momentum together recoil against the radiation.
  FourMomentum balance = total + FourMomentum(Particle{missing.pt, 0, missing.phi});
  const Particle recoil = balance.particle();
  for (const Particle& jet : jets) balance = balance + FourMomentum(jet);
  const double met = missing.pt, ht_lep = scalar_pt_sum(leptons), ht_jet = scalar_pt_sum(jets);
  const auto over = [&](double divisor) { return met / std::max(divisor, 1.0); };
  append(over(all.pt), over(ht_lep), over(ht_jet + 20), over(std::sqrt(ht_lep + ht_jet)), recoil.pt,
         over(recoil.pt) * std::cos(delta_phi(recoil, missing)), balance.particle().pt);

  const Particle* leading = std::max_element(
      jets.begin(), jets.end(), [](const auto& x, const auto& y) { return x.pt < y.pt; });
  if (leading == jets.end())
    append(0, 0, no_jet);
  else
    append(leading->pt, leading->mass / std::max(leading->pt, 1.0), delta_phi(*leading, missing));
  append(nearest_jet);
  return values;
}

}  // namespace hepgrove::trilepton
