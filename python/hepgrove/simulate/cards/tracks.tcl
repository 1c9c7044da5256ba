# detector.tcl, writing jets, missing momentum, tracks and calorimeter towers.
source detector.tcl
# Without this, impact parameters are exact, and every displaced track is known as one.
module TrackSmearing TrackSmearing {
  set InputArray TrackMerger/tracks
  set OutputArray tracks
  set Bz 2.0
  source trackResolutionATLAS.tcl
}
# That module starts again from the true momentum.
set TrackSmearing::PResolutionFormula $ChargedHadronMomentumSmearing::ResolutionFormula
set ExecutionPath {
  ParticlePropagator ChargedHadronTrackingEfficiency ElectronTrackingEfficiency MuonTrackingEfficiency
  ChargedHadronMomentumSmearing ElectronMomentumSmearing MuonMomentumSmearing TrackMerger ECal HCal Calorimeter
  EFlowMerger EFlowFilter PhotonEfficiency PhotonIsolation ElectronFilter ElectronEfficiency ElectronIsolation
  MuonEfficiency MuonIsolation MissingET FastJetFinder JetEnergyScale JetFlavorAssociation BTagging TauTagging
  UniqueObjectFinder TrackSmearing TreeWriter
}
set TreeWriter::Branch {
  UniqueObjectFinder/jets Jet Jet
  MissingET/momentum MissingET MissingET
  TrackSmearing/tracks Track Track
  Calorimeter/towers Tower Tower
}
