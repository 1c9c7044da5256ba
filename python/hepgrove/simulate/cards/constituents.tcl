# fatjet.tcl, also writing the particle-flow objects that the jets are made of.
source fatjet.tcl
set TreeWriter::Branch {
  FatJetFinder/jets FatJet Jet
  HCal/eflowTracks EFlowTrack Track
  ECal/eflowPhotons EFlowPhoton Tower
  HCal/eflowNeutralHadrons EFlowNeutralHadron Tower
}
