// Lower bounds on the mass of a pair of particles that each decay partly invisibly.
#pragma once

#include <hepgrove/kinematics.hpp>

namespace hepgrove {

inline constexpr double w_mass = 80.379;

/// MT2: the least, over all ways to share `missing` between two particles of `invisible_mass`, of
/// the larger transverse mass. Rapidities play no part.
double mt2(const Particle& a, const Particle& b, const Particle& missing,
           double invisible_mass = 0);

/// MT2W (Bai, Cheng, Gallicchio and Gu, arXiv:1203.4813): the least top mass for which the event
/// can be t -> `with_lepton` W(`lepton` neutrino) and t -> `other` W(unseen), with both W on shell.
/// Infinite if no mass can. The lepton counts as massless.
double mt2w(const Particle& lepton, const Particle& with_lepton, const Particle& other,
            const Particle& missing, double mass_of_w = w_mass);

/// The least MT2W over the assignments of two jets. Each missing b tag is made up by the first
/// three `light_jets`, which are sorted by falling pT. Infinite if there are not two jets.
double mt2w(const Particle& lepton, Particles b_jets, Particles light_jets, const Particle& missing,
            double mass_of_w = w_mass);

}  // namespace hepgrove
