// Scores rows.bin into scores.bin, and fails if that allocates or if any two ways differ.
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <new>
#include <thread>
#include <vector>

#include <hepgrove/forest.hpp>

namespace {
thread_local long allocations = 0;
}

void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

int main(int, char** argv) {
  const auto forest = hepgrove::Forest::load(argv[1]);
  if (allocations == 0) return 1;  // The counter must work.
  std::ifstream in("rows.bin", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(in), {});
  std::vector<float> rows(bytes.size() / sizeof(float));
  std::memcpy(rows.data(), bytes.data(), bytes.size());
  const std::size_t width = forest.n_features(), k = forest.n_outputs(), n = rows.size() / width;
  std::vector<float> expected(n * k);
  forest.predict(rows.data(), n, expected.data(), 3);

  std::atomic<int> failures{0};
  const auto work = [&] {
    std::vector<float> batch(n * k), singly(n * k);
    const long before = allocations;
    forest.predict(rows.data(), n, batch.data());
    for (std::size_t i = 0; i < n; ++i) {
      if (k == 1)
        singly[i] = forest.predict(&rows[i * width]);
      else
        forest.predict(&rows[i * width], 1, &singly[i * k]);
    }
    failures += allocations != before || batch != expected || singly != expected;
  };
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) threads.emplace_back(work);
  for (std::thread& thread : threads) thread.join();
  std::ofstream("scores.bin", std::ios::binary)
      .write(reinterpret_cast<const char*>(expected.data()), n * k * sizeof(float));
  return failures;
}
