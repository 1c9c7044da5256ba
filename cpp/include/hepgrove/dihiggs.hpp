// The features of the search for hh -> 4b, for one event.
#pragma once

#include <array>
#include <optional>

#include <hepgrove/kinematics.hpp>

namespace hepgrove::dihiggs {

inline constexpr double higgs_mass = 125;

inline constexpr std::array<const char*, 38> feature_names = {
    "n_jets",   "n_bjets",   "met",        "ht",           "hh_mass",  "hh_pt",
    "hh_eta",   "hh_phi",    "dr_h1_h2",   "dphi_h1_h2",   "h1_mass",  "h1_pt",
    "h1_eta",   "h1_phi",    "dr_h1_jets", "dphi_h1_jets", "h2_mass",  "h2_pt",
    "h2_eta",   "h2_phi",    "dr_h2_jets", "dphi_h2_jets", "jet1_pt",  "jet1_eta",
    "jet1_phi", "jet1_btag", "jet2_pt",    "jet2_eta",     "jet2_phi", "jet2_btag",
    "jet3_pt",  "jet3_eta",  "jet3_phi",   "jet3_btag",    "jet4_pt",  "jet4_eta",
    "jet4_phi", "jet4_btag"};

/// The first features do not depend on the pairing.
inline constexpr std::size_t n_event_level = 4;

using Features = std::array<float, feature_names.size()>;

/// The b jets are paired by `best_two_pairs`; if they are fewer than four, the leading light jets
/// fill up. With fewer than four jets, all but the event-level features are NaN. Both kinds of
/// jets are sorted by falling pT. Computes in double precision and rounds once.
Features features(Particles b_jets, Particles light_jets, const Particle& missing,
                  std::optional<double> mass = {});

}  // namespace hepgrove::dihiggs
