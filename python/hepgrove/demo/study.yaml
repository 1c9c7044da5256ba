# Wino pairs in three leptons at the HL-LHC. Edit this file, then:
#
#     hepgrove run study.yaml -o out
#
# The events are leading-order Pythia 8 with Delphes's ATLAS card, without pile-up, and several
# backgrounds are missing. They show the method, and are not fit for publishing limits.
analysis: trilepton
luminosity: 3000 /fb
systematics: [0, 0.1, 0.2]  # Relative uncertainties of the background.

# The first gives the headline. A name alone takes the default parameters.
learners:
  - lightgbm
  - xgboost
  # Smaller than by default, to keep the demo short.
  - {learner: random_forest, params: {n_estimators: 50, max_samples: 10000}}
  - {learner: adaboost, params: {n_estimators: 30}}

# Cut-and-count regions to compare with, in GeV.
regions:
  SR-A: [lep1_pt > 15, 10 < m_sfos < 50, mt < 100, met > 20, n_jets == 0, gamma > 1]
  SR-B: [lep1_pt > 20, lep2_pt > 15, lep3_pt > 15, 30 < m_sfos < 70, met > 15, n_jets == 0, gamma > 1]
  SR-C: [lep1_pt > 40, lep2_pt > 30, lep3_pt > 30, 81.2 < m_sfos < 101.2, mt > 140, met > 270, n_jets <= 1, gamma > 0.6]

# Collection names, tag bits and object thresholds can be changed too:
# settings: {jets: Jet, jet_pt: 20, b_tag_bit: 0}

# Paths start from this file. These files are skims, so each sample states the sum of the weights
# before the skim. For files as Delphes wrote them, REMOVE sum_of_weights: it is then counted.
samples:
  wino_400_350:
    role: signal
    files: [events/wino_400_350.*.root]
    cross_section: 2.171 fb
    sum_of_weights: 30148
    parameters: {m_nlsp: 400, m_lsp: 350}
  wino_800_100:
    role: signal
    files: [events/wino_800_100.*.root]
    cross_section: 0.09193 fb
    sum_of_weights: 9978.5
    parameters: {m_nlsp: 800, m_lsp: 100}
  wz_pt0to100:
    role: background
    group: wz  # One colour in the plots.
    files: [events/wz_pt0to100.*.root]
    cross_section: 466.8 fb
    sum_of_weights: 89725.4
  wz_pt100to250:
    role: background
    group: wz
    files: [events/wz_pt100to250.*.root]
    cross_section: 55.41 fb
    sum_of_weights: 29604.8
  wz_pt250:
    role: background
    group: wz
    files: [events/wz_pt250.*.root]
    cross_section: 3.062 fb
    sum_of_weights: 30025.1
  zz:
    role: background
    files: [events/zz.*.root]
    cross_section: 78.62 fb
    sum_of_weights: 16021.3
  ttbar_2l:
    role: background
    files: [events/ttbar_2l.*.root]
    cross_section: 39.46 pb
    sum_of_weights: 540000
