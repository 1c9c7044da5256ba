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

inline constexpr std::array<const char*, 48> extended_names = {"m_sfos_min",
                                                               "m_sfos_max",
                                                               "dm_z",
                                                               "m_os_min",
                                                               "m_os_max",
                                                               "m_ll_max",
                                                               "pair_pt",
                                                               "pair_dr",
                                                               "pair_deta",
                                                               "pair_energy",
                                                               "third_pt",
                                                               "third_abs_eta",
                                                               "third_mt",
                                                               "third_energy",
                                                               "dphi_third_pair",
                                                               "dr_third_pair",
                                                               "dy_third_pair",
                                                               "mt2",
                                                               "mt2_gap_100",
                                                               "mt2_gap_400",
                                                               "mt2_gap_less_pair",
                                                               "mt2_gap_z",
                                                               "mt2_os",
                                                               "odd_mt",
                                                               "m_odd_hard",
                                                               "soft_pt",
                                                               "soft_mt",
                                                               "soft_is_sfos",
                                                               "lep1_abs_eta",
                                                               "lep2_abs_eta",
                                                               "lep3_abs_eta",
                                                               "mt_min",
                                                               "n_muons",
                                                               "charge",
                                                               "pt_3l",
                                                               "abs_y_3l",
                                                               "dphi_3l_met",
                                                               "met_over_pt_3l",
                                                               "met_over_ht_lep",
                                                               "met_over_ht_jet",
                                                               "met_significance",
                                                               "recoil_pt",
                                                               "recoil_share",
                                                               "imbalance",
                                                               "jet1_pt",
                                                               "jet1_mass_over_pt",
                                                               "dphi_jet1_met",
                                                               "dr_lep_jet"};

using ExtendedFeatures = std::array<float, extended_names.size()>;

/// What `features: extended` adds. It needs the jets' directions and masses, and muons of flavor 1.
ExtendedFeatures extended_features(Particles leptons, Particles jets, const Particle& missing,
                                   double target_mass = z_mass);

}  // namespace hepgrove::trilepton
