// Loads arbitrary bytes as a model, and scores with whatever loads. Build it with the sanitizers.
// With -DLIBFUZZER it is a libFuzzer target. Otherwise: fuzz_loader ROUNDS MODEL.onnx...
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <random>

#include <hepgrove/forest.hpp>

namespace {

bool loads(std::string_view bytes) {
  try {
    const auto forest = hepgrove::Forest::from_onnx(bytes);
    constexpr std::size_t n = 35;
    const float values[] = {0, -1.5f, 0.3f, NAN, INFINITY, -INFINITY, 2};
    const std::size_t width = forest.n_features(), k = forest.n_outputs();
    std::vector<float> rows(n * width), batch(n * k), singly(n * k);
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = values[i * i / 3 % std::size(values)];
    forest.predict(rows.data(), n, batch.data());
    for (std::size_t i = 0; i < n; ++i) forest.predict(&rows[i * width], 1, &singly[i * k]);
    for (std::size_t i = 0; i < batch.size(); ++i)
      if (batch[i] != singly[i] && !(std::isnan(batch[i]) && std::isnan(singly[i]))) std::abort();
    return true;
  } catch (const hepgrove::ModelError&) {
    return false;
  }
}

}  // namespace

#ifdef LIBFUZZER
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  loads({data, size});
  return 0;
}
#else
int main(int argc, char** argv) {
  std::mt19937 random(0);
  long loaded = 0, refused = 0;
  for (int i = 2; i < argc; ++i) {
    std::ifstream file(argv[i], std::ios::binary);
    const std::vector<char> original(std::istreambuf_iterator<char>(file), {});
    for (long round = std::atol(argv[1]); round > 0; --round) {
      std::vector<char> bytes = original;
      for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        const auto at = bytes.begin() + static_cast<long>(random() % bytes.size());
        const auto kind = random() % 16;
        if (kind == 0)
          bytes.erase(at + 1, bytes.end());
        else if (kind == 1)
          bytes.insert(at, random() % 12, '\xff');
        else
          *at = static_cast<char>(kind < 8 ? random() : *at + random() % 5 - 2);
      }
      bytes.shrink_to_fit();  // So that reading past the end is caught.
      ++(loads({bytes.data(), bytes.size()}) ? loaded : refused);
    }
  }
  std::printf("%ld %ld\n", loaded, refused);
}
#endif
