// The features of the one-lepton stop search, for one event.
#pragma once

#include <array>

#include <hepgrove/kinematics.hpp>

namespace hepgrove::stop {

/// MT2W is cut off here, since some events fit no top mass at all.
inline constexpr double largest_mt2w = 1000;

inline constexpr std::array<const char*, 21> feature_names = {
    "ht",       "met",      "mt",        "mt2w",     "n_jets",   "n_bjets",   "lep_pt",
    "lep_eta",  "lep_phi",  "jet1_pt",   "jet1_eta", "jet1_phi", "jet1_mass", "jet2_pt",
    "jet2_eta", "jet2_phi", "jet2_mass", "jet3_pt",  "jet3_eta", "jet3_phi",  "jet3_mass"};

using Features = std::array<float, feature_names.size()>;

/// Both kinds of jets are sorted by falling pT. Computes in double precision and rounds once.
/// Throws std::invalid_argument unless there are at least three jets.
Features features(const Particle& lepton, Particles b_jets, Particles light_jets,
                  const Particle& missing);

}  // namespace hepgrove::stop
