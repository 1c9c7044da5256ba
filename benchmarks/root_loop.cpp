// Reads the trilepton selection's branches with ROOT, and computes nothing. Prints CPU seconds.
#include <TBranch.h>
#include <TError.h>
#include <TFile.h>
#include <TTree.h>

#include <cstdio>
#include <ctime>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace {

const std::map<std::string, std::vector<std::string>> collections = {
    {"Event", {"Weight"}},
    {"Electron", {"PT", "Eta", "Phi", "Charge"}},
    {"Muon", {"PT", "Eta", "Phi", "Charge"}},
    {"Jet", {"PT", "Eta", "BTag", "TauTag"}},
    {"MissingET", {"MET", "Phi"}}};

long long read(const char* path) {
  static float buffers[20][1000];  // Every leaf has four bytes.
  const std::unique_ptr<TFile> file(TFile::Open(path));
  auto* tree = file->Get<TTree>("Delphes");
  tree->SetMakeClass(1);  // Plain arrays, with no Delphes objects to construct.
  std::vector<TBranch*> branches;
  int used = 0;
  for (const auto& [name, leaves] : collections) {
    tree->GetBranch(name.c_str())->SetAddress(buffers[used++]);
    for (const std::string& leaf : leaves) {
      branches.push_back(tree->GetBranch((name + "." + leaf).c_str()));
      branches.back()->SetAddress(buffers[used++]);
    }
  }
  long long bytes = 0;
  for (long long entry = 0, n = tree->GetEntries(); entry < n; ++entry)
    for (TBranch* branch : branches) bytes += branch->GetEntry(entry);
  return bytes;
}

}  // namespace

int main(int argc, char** argv) {
  gErrorIgnoreLevel = kError;
  if (argc < 2 || read(argv[1]) <= 0) return 1;  // Also keeps ROOT's start-up out of the time.
  const std::clock_t start = std::clock();
  for (int i = 1; i < argc; ++i) read(argv[i]);
  std::printf("%f\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}
