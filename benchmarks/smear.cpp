// Makes many files of different events from one: smear IN.root PREFIX FILES EVENTS
// Each has the trilepton selection's leaves in Delphes's layout, with momenta smeared by 5%.
#include <TClonesArray.h>
#include <TFile.h>
#include <TRandom3.h>
#include <TTree.h>
#include <classes/DelphesClasses.h>

#include <string>

namespace {

template <class Object>
void smear(const TClonesArray& objects, Float_t Object::* leaf, TRandom& random) {
  for (TObject* object : objects)
    static_cast<Object*>(object)->*leaf *= static_cast<float>(random.Gaus(1, 0.05));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 1;
  TFile input(argv[1]);
  auto* tree = input.Get<TTree>("Delphes");
  tree->SetBranchStatus("*", false);
  for (const char* leaves : {"Event.Weight", "*on.PT", "*on.Eta", "*on.Phi", "*on.Charge", "Jet.PT",
                             "Jet.Eta", "Jet.BTag", "Jet.TauTag", "MissingET.MET", "MissingET.Phi"})
    tree->SetBranchStatus(leaves, true);
  TClonesArray *electrons = nullptr, *muons = nullptr, *missing = nullptr;
  tree->SetBranchAddress("Electron", &electrons);
  tree->SetBranchAddress("Muon", &muons);
  tree->SetBranchAddress("MissingET", &missing);
  tree->LoadBaskets();
  TRandom3 random(1);
  for (long number = 0, entry = 0; number < std::stol(argv[3]); ++number) {
    TFile output((argv[2] + std::to_string(number) + ".root").c_str(), "RECREATE");
    TTree* copy = tree->CloneTree(0);
    for (long left = std::stol(argv[4]); left > 0; --left) {
      tree->GetEntry(entry++ % tree->GetEntries());
      smear(*electrons, &Electron::PT, random);
      smear(*muons, &Muon::PT, random);
      smear(*missing, &MissingET::MET, random);
      copy->Fill();
    }
    output.Write();
  }
}
