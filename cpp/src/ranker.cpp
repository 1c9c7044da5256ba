#include "ranker.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "order_key.hpp"

#if defined(__x86_64__)
#define HEPGROVE_AVX2 [[gnu::target("avx2")]]
#else
#define HEPGROVE_AVX2
#endif

namespace hepgrove::detail {
namespace {

constexpr std::int32_t window = 255;  // Thresholds per plane: their ranks run from 0 to 255.
constexpr std::int32_t bias = 128;    // Vector compares of bytes are signed.
constexpr std::size_t max_leaves = 256;
constexpr std::size_t max_pivots = 32;

bool use_avx2() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && std::getenv("HEPGROVE_NO_AVX2") == nullptr;
#else
  return false;
#endif
}

std::uint32_t four_times(std::int32_t byte) {
  return (static_cast<std::uint32_t>(byte) & 0xffu) * 0x01010101u;
}

struct Narrow {  // SSE2 or NEON.
  using Bytes = std::int8_t __attribute__((vector_size(16), may_alias));
  using Words = std::int32_t __attribute__((vector_size(16), may_alias));
};
struct Wide {
  using Bytes = std::int8_t __attribute__((vector_size(32), may_alias));
  using Words = std::int32_t __attribute__((vector_size(32), may_alias));
};
constexpr std::size_t registers = 8;  // Vectors that a loop keeps in flight.

}  // namespace

// Written once on the compiler's generic vectors, and inlined into one entry per instruction set.
struct Ranker::Kernels {
  // Counts the thresholds below each key: pivots by vector compares, the rest by bisection.
  template <class Simd>
  [[gnu::always_inline]] static inline void rank(const Feature& feature, const std::int32_t* keys,
                                                 std::size_t n, std::int32_t* ranks) {
    using Words = typename Simd::Words;
    const std::int32_t* thresholds = feature.thresholds.data();
    const auto size = static_cast<std::int32_t>(feature.thresholds.size());
    const std::int32_t stride = feature.stride;
    for (std::size_t event = 0; event < n; event += registers * sizeof(Words) / sizeof *keys) {
      const auto* key = reinterpret_cast<const Words*>(keys + event);
      Words count[registers] = {};
      for (std::int32_t pivot = stride - 1; pivot < size; pivot += stride) {
        const Words threshold = Words{} + thresholds[pivot];
#pragma GCC unroll 8
        for (std::size_t v = 0; v < registers; ++v) count[v] -= key[v] > threshold;
      }
#pragma GCC unroll 8
      for (std::size_t v = 0; v < registers; ++v)
        reinterpret_cast<Words*>(ranks + event)[v] = count[v] * stride;
    }
    for (std::int32_t step = stride / 2; step > 0; step /= 2)
      for (std::size_t event = 0; event < n; ++event)
        ranks[event] += step & -(keys[event] > thresholds[ranks[event] + step - 1]);
  }

  template <class Simd>
  [[gnu::always_inline]] static inline void prepare(const Ranker& ranker, const float* rows,
                                                    std::size_t n, Planes& planes) {
    alignas(64) std::int32_t keys[block] = {}, ranks[block] = {};
    const std::size_t width = ranker.n_features_;
    for (const Feature& feature : ranker.features_) {
      for (std::size_t event = 0; event < n; ++event)
        keys[event] = bit_cast<std::int32_t>(rows[event * width + feature.column]);
      for (std::int32_t& key : keys) key = order_key(key);
      rank<Simd>(feature, keys, n, ranks);
      for (const Plane plane : feature.planes) {
        std::int8_t* bytes = planes.bytes + plane.offset;
        const std::int32_t missing = plane.missing_left ? 0 : window;
        for (std::size_t event = 0; event < block; ++event) {
          const std::int32_t local = std::min(std::max(ranks[event] - plane.first_rank, 0), window);
          const std::int32_t is_nan = -(keys[event] == lowest_key);  // Its rank is 0.
          bytes[event] = static_cast<std::int8_t>((local | (is_nan & missing)) - bias);
        }
      }
    }
  }

  // Writes each event's leaf number in one tree.
  template <class Simd>
  [[gnu::always_inline]] static inline void find_leaves(const Test* first, const Test* last,
                                                        const Planes& planes, std::size_t n,
                                                        std::uint8_t* numbers) {
    using Bytes = typename Simd::Bytes;
    using Words = typename Simd::Words;
    for (std::size_t event = 0; event < n; event += registers * sizeof(Bytes)) {
      Bytes leaf[registers] = {};
      for (const Test* test = first; test != last; ++test) {
        const auto* ranks = reinterpret_cast<const Bytes*>(planes.bytes + test->plane + event);
        const auto rank = reinterpret_cast<Bytes>(Words{} + static_cast<std::int32_t>(test->rank));
        const auto at = reinterpret_cast<Bytes>(Words{} + static_cast<std::int32_t>(test->at));
        const auto to = reinterpret_cast<Bytes>(Words{} + static_cast<std::int32_t>(test->to));
#pragma GCC unroll 8
        for (std::size_t v = 0; v < registers; ++v)
          leaf[v] = ((leaf[v] == at) & (ranks[v] > rank)) < 0 ? to : leaf[v];
      }
#pragma GCC unroll 8
      for (std::size_t v = 0; v < registers; ++v)
        reinterpret_cast<Bytes*>(numbers + event)[v] = leaf[v];
    }
  }

  // Adds `count` trees in one pass over the sums, in tree order.
  template <class Simd, std::size_t count>
  [[gnu::always_inline]] static inline void add_trees(const Ranker& ranker, std::size_t first,
                                                      const Planes& planes, std::size_t n,
                                                      double* sums) {
    alignas(64) std::uint8_t numbers[count][block];
    const double* leaves[count];
    const Test* tests = ranker.tests_.data();
    for (std::size_t i = 0; i < count; ++i) {
      const Start start = ranker.starts_[first + i], end = ranker.starts_[first + i + 1];
      find_leaves<Simd>(tests + start.test, tests + end.test, planes, n, numbers[i]);
      leaves[i] = &ranker.leaves_[start.leaf];
    }
    for (std::size_t event = 0; event < n; ++event) {
      double sum = sums[event];
#pragma GCC unroll 8
      for (std::size_t i = 0; i < count; ++i) sum += leaves[i][numbers[i][event]];
      sums[event] = sum;
    }
  }

  template <class Simd>
  [[gnu::always_inline]] static inline void add(const Ranker& ranker, std::size_t first,
                                                std::size_t last, const Planes& planes,
                                                std::size_t n, double* sums) {
    constexpr std::size_t pack = 8;
    for (; first + pack <= last; first += pack)
      add_trees<Simd, pack>(ranker, first, planes, n, sums);
    for (; first < last; ++first) add_trees<Simd, 1>(ranker, first, planes, n, sums);
  }

  HEPGROVE_AVX2 static void prepare_avx2(const Ranker& ranker, const float* rows, std::size_t n,
                                         Planes& planes) {
    prepare<Wide>(ranker, rows, n, planes);
  }

  HEPGROVE_AVX2 static void add_avx2(const Ranker& ranker, std::size_t first, std::size_t last,
                                     const Planes& planes, std::size_t n, double* sums) {
    add<Wide>(ranker, first, last, planes, n, sums);
  }
};

std::optional<Ranker> Ranker::build(const ForestSpec& spec) {
  Ranker ranker;
  ranker.avx2_ = use_avx2();
  ranker.n_features_ = spec.feature_names.size();
  std::vector<Feature> features(ranker.n_features_);
  for (const Tree& tree : spec.trees) {
    if (tree.nodes.size() >= 2 * max_leaves) return std::nullopt;
    for (const Node& node : tree.nodes)
      if (node.feature >= 0)
        features[static_cast<std::size_t>(node.feature)].thresholds.push_back(
            order_key(node.value));
  }
  for (Feature& feature : features) {
    auto& keys = feature.thresholds;
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  }

  std::uint32_t plane_bytes = 0;
  const auto make_test = [&](const Node& node, std::int32_t at, std::int32_t to) {
    Feature& feature = features[static_cast<std::size_t>(node.feature)];
    const auto& keys = feature.thresholds;
    const auto rank = static_cast<std::int32_t>(
        std::lower_bound(keys.begin(), keys.end(), order_key(node.value)) - keys.begin());
    const Plane wanted{plane_bytes, rank - rank % window, node.missing_left};
    auto plane = std::find_if(feature.planes.begin(), feature.planes.end(), [&](const Plane& p) {
      return p.first_rank == wanted.first_rank && p.missing_left == wanted.missing_left;
    });
    if (plane == feature.planes.end()) {
      plane = feature.planes.insert(plane, wanted);
      plane_bytes += block;
    }
    return Test{plane->offset, four_times(rank % window - bias), four_times(at), four_times(to)};
  };
  const auto mark_start = [&] {
    ranker.starts_.push_back({static_cast<std::uint32_t>(ranker.tests_.size()),
                              static_cast<std::uint32_t>(ranker.leaves_.size())});
  };

  for (const Tree& tree : spec.trees) {
    mark_start();
    const Node* nodes = tree.nodes.data();
    const auto size = static_cast<std::int32_t>(tree.nodes.size());
    std::int32_t n_leaves[2 * max_leaves], first_leaf[2 * max_leaves];
    for (std::int32_t i = size - 1; i >= 0; --i)
      n_leaves[i] = nodes[i].feature < 0 ? 1 : n_leaves[nodes[i].left] + n_leaves[nodes[i].right];
    ranker.leaves_.resize(ranker.leaves_.size() + (tree.nodes.size() + 1) / 2);
    double* leaves = &ranker.leaves_[ranker.starts_.back().leaf];
    first_leaf[0] = 0;
    for (std::int32_t i = 0; i < size; ++i) {
      const Node& node = nodes[i];
      if (node.feature < 0) {
        leaves[first_leaf[i]] = node.value;
        continue;
      }
      first_leaf[node.left] = first_leaf[i];
      first_leaf[node.right] = first_leaf[i] + n_leaves[node.left];
      ranker.tests_.push_back(make_test(node, first_leaf[i], first_leaf[node.right]));
    }
    if (plane_bytes > sizeof(Planes)) return std::nullopt;
  }
  mark_start();

  for (std::size_t column = 0; column < features.size(); ++column) {
    Feature& feature = features[column];
    const std::size_t size = feature.thresholds.size();
    if (size == 0) continue;
    std::size_t stride = 1;
    while (size / stride > max_pivots) stride *= 2;
    feature.thresholds.resize(size / stride * stride + stride - 1, highest_key);
    feature.stride = static_cast<std::int32_t>(stride);
    feature.column = column;
    ranker.features_.push_back(std::move(feature));
  }
  return ranker;
}

void Ranker::prepare(const float* rows, std::size_t n, Planes& planes) const {
  if (avx2_) return Kernels::prepare_avx2(*this, rows, n, planes);
  Kernels::prepare<Narrow>(*this, rows, n, planes);
}

void Ranker::add(std::size_t first, std::size_t last, const Planes& planes, std::size_t n,
                 double* sums) const {
  if (avx2_) return Kernels::add_avx2(*this, first, last, planes, n, sums);
  Kernels::add<Narrow>(*this, first, last, planes, n, sums);
}

}  // namespace hepgrove::detail
