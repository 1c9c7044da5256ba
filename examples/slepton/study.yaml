# Selectrons and smuons of 250 GeV, with a neutralino of 50 GeV, at 13 TeV.
#
# The events are leading-order Pythia 8 with Delphes's ATLAS card, skimmed to two leptons and
# 50 GeV of missing momentum. They show the method, and are not fit for publishing limits.
analysis: slepton.py:Slepton
luminosity: 140 /fb
systematics: [0.1]
settings: {lepton_pt: 25}

define:
  met_over_pt: met / (lep1_pt + lep2_pt)
drop: [ht]
preselection: [met > 80]

learners: [lightgbm, cuts]
regions:
  SR: [mt2 > 100, n_jets <= 1]
explain: true
fit: true

groups:
  ww: {k_factor: 1.4, systematic: 10%}
  ttbar: {k_factor: 1.6, systematic: 15%}
samples:
  slepton_250_50:
    role: signal
    files: [events/slepton_250_50.root]
    cross_section: 8.697 fb
    k_factor: 1.25
    sum_of_weights: 5000
  ww:
    role: background
    files: [events/ww.root]
    cross_section: 2.871 pb
    sum_of_weights: 84865.06
  ttbar:
    role: background
    files: [events/ttbar.root]
    cross_section: 23.81 pb
    sum_of_weights: 60000
