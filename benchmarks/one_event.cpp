// Times one event at a time in each evaluator that has a file in the current folder.
// one_event FEATURES OUTPUTS prints a line per evaluator: name, microseconds, sum of first outputs.
#include <TMVA/Reader.h>
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>
#include <TMVA/RBDT.hxx>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>

#include <hepgrove/forest.hpp>

int main(int, char** argv) {
  const std::size_t width = std::atoi(argv[1]), k = std::atoi(argv[2]);
  std::vector<float> rows(std::filesystem::file_size("rows.bin") / sizeof(float));
  std::ifstream("rows.bin", std::ios::binary)
      .read(reinterpret_cast<char*>(rows.data()), rows.size() * sizeof(float));
  const std::size_t n = rows.size() / width;
  std::map<std::string, std::function<double(const float*)>> evaluators;
  std::vector<float> row(width), out(k);

  const auto forest = hepgrove::Forest::load("model.onnx");
  evaluators["hepgrove"] = [&](const float* x) {
    return k == 1 ? forest.predict(x) : (forest.predict(x, 1, out.data()), out[0]);
  };

  TMVA::Reader reader("Silent");
  auto names = forest.feature_names();
  for (std::size_t i = 0; i < width; ++i) reader.AddVariable(names[i], &row[i]);
  const TString tag = "model";
  reader.BookMVA(tag, "model.xml");
  evaluators["Reader"] = [&](const float* x) {
    std::copy_n(x, width, row.begin());
    return k == 1 ? (reader.EvaluateMVA(tag) + 1) / 2 : reader.EvaluateMulticlass(tag)[0];
  };

  TMVA::Experimental::RBDT rbdt;
  if (std::filesystem::exists("dump.txt")) {
    rbdt = TMVA::Experimental::RBDT::LoadText("dump.txt", names, std::max<int>(k, 2), true, 0);
    evaluators["RBDT"] = [&](const float* x) {
      std::copy_n(x, width, row.begin());
      return rbdt.Compute(row)[0];
    };
  }

  // The bare tree operator, with tensors that are made once.
  Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(environment, "bare.onnx", options);
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const std::int64_t in_shape[] = {1, std::int64_t(width)}, out_shape[] = {1, std::int64_t(k)};
  auto input = Ort::Value::CreateTensor(memory, row.data(), width, in_shape, 2);
  auto output = Ort::Value::CreateTensor(memory, out.data(), k, out_shape, 2);
  const char *in_name = "features", *out_name = "margin";
  const Ort::RunOptions run;
  evaluators["Runtime"] = [&](const float* x) {
    std::copy_n(x, width, row.begin());
    session.Run(run, &in_name, &input, 1, &out_name, &output, 1);
    return out[0];
  };

  // tl2cgen's code takes float32 for XGBoost's models, and double for the others.
  void* library = dlopen("./tl2cgen.so", RTLD_NOW);
  const auto compiled = [&](auto real) {
    using Real = decltype(real);
    const auto predict = reinterpret_cast<void (*)(Real*, int, Real*)>(dlsym(library, "predict"));
    return [=, in = std::vector<Real>(width),
            result = std::vector<Real>(k + 1)](const float* x) mutable {
      std::copy_n(x, width, in.begin());
      std::fill(result.begin(), result.end(), 0);
      predict(in.data(), 0, result.data());
      return double(result[0]);
    };
  };
  if (std::filesystem::exists("model.json"))
    evaluators["tl2cgen"] = compiled(0.0f);
  else
    evaluators["tl2cgen"] = compiled(0.0);

  std::map<std::string, std::pair<double, double>> best;
  for (int repeat = 0; repeat < 3; ++repeat) {
    for (auto& [name, evaluate] : evaluators) {
      double sum = 0;
      const std::clock_t start = std::clock();
      for (std::size_t i = 0; i < n; ++i) sum += evaluate(&rows[i * width]);
      const double time = 1e6 * (std::clock() - start) / CLOCKS_PER_SEC / n;
      if (repeat == 0 || time < best[name].first) best[name] = {time, sum};
    }
  }
  for (const auto& [name, found] : best)
    std::printf("%s %g %.9g\n", name.c_str(), found.first, found.second);
}
