// The features of the trilepton search, for one event.
#pragma once

#include <array>

#include <hepgrove/kinematics.hpp>

namespace hepgrove::trilepton {

inline constexpr double z_mass = 91.1876;

inline constexpr std::array<const char*, 21> feature_names = {
    "lep1_pt",     "lep2_pt",     "lep3_pt", "dr_l1_l2", "dr_l1_l3",   "dr_l2_l3",   "dphi_l1_met",
    "dphi_l2_met", "dphi_l3_met", "n_jets",  "met",      "n_sfos",     "m_sfos",     "mt",
    "m_3l",        "dm_3l_sfos",  "ht_lep",  "ht_jet",   "ht_lep_met", "ht_jet_met", "m_eff"};

using Features = std::array<float, feature_names.size()>;

/// Computes in double precision and rounds once.
/// Throws std::invalid_argument unless there are three leptons by falling pT, with an SFOS pair.
Features features(Particles leptons, Particles jets, const Particle& missing,
                  double target_mass = z_mass);

}  // namespace hepgrove::trilepton
