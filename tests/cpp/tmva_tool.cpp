// Runs the real TMVA for the tests.
//   read KIND WEIGHTS.xml NAME...         float32 rows in rows.bin, doubles out in scores.bin
//   train KIND N FILE... M METHOD... NAME...   trains on the tree "events" of the N files
#include <TFile.h>
#include <TMVA/DataLoader.h>
#include <TMVA/Factory.h>
#include <TMVA/MethodBase.h>
#include <TMVA/Reader.h>
#include <TTree.h>

#include <fstream>
#include <string>
#include <vector>

namespace {

using Words = std::vector<std::string>;

void read(const std::string& kind, const std::string& weights, const Words& names) {
  TMVA::Reader reader("Silent");
  std::vector<float> row(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) reader.AddVariable(names[i], &row[i]);
  float spectator = 0;
  if (kind != "Exported") reader.AddSpectator("entry", &spectator);
  auto* method = dynamic_cast<TMVA::MethodBase*>(reader.BookMVA("model", weights));
  std::ifstream in("rows.bin", std::ios::binary);
  std::ofstream out("scores.bin", std::ios::binary);
  const auto write = [&](double x) { out.write(reinterpret_cast<const char*>(&x), sizeof x); };
  while (in.read(reinterpret_cast<char*>(row.data()), row.size() * sizeof(float))) {
    if (method->DoMulticlass())
      for (float x : reader.EvaluateMulticlass("model")) write(x);
    else
      write(method->DoRegression() ? reader.EvaluateRegression("model")[0]
                                   : reader.EvaluateMVA("model"));
  }
}

void train(const std::string& kind, const Words& files, const Words& methods, const Words& names) {
  TMVA::Factory factory("job", "Silent:!DrawProgressBar:Transformations=I:AnalysisType=" + kind);
  TMVA::DataLoader loader("set");
  for (const std::string& name : names) loader.AddVariable(name, 'F');
  loader.AddSpectator("entry");
  if (kind == "Regression") loader.AddTarget("m_eff");
  const Words classes = {kind == "Regression" ? kind : "Signal", "Background", "Third"};
  for (std::size_t i = 0; i < files.size(); ++i) {
    loader.AddTree(TFile::Open(files[i].c_str())->Get<TTree>("events"), classes[i]);
    loader.SetWeightExpression("weight", classes[i]);
  }
  loader.PrepareTrainingAndTestTree("", "SplitMode=Alternate");
  for (std::size_t i = 0; i < methods.size(); ++i)
    factory.BookMethod(&loader, TMVA::Types::kBDT, std::to_string(i), "NTrees=15:" + methods[i]);
  factory.TrainAllMethods();
}

}  // namespace

int main(int argc, char** argv) {
  const Words words(argv + 1, argv + argc);
  auto at = words.begin() + 2;
  if (words[0] == "read") return read(words[1], *at, Words(at + 1, words.end())), 0;
  const auto counted = [&] {
    const auto first = at + 1;
    at = first + std::stoi(*at);
    return Words(first, at);
  };
  const Words files = counted(), methods = counted();
  train(words[1], files, methods, Words(at, words.end()));
}
