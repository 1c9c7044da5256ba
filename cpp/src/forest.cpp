#include <hepgrove/forest.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <system_error>
#include <thread>

#include "canonical.hpp"
#include "ranker.hpp"
#include "stumps.hpp"
#include "walker.hpp"

namespace hepgrove {
namespace {

using detail::Ranker;
using detail::Stumps;
using detail::Walker;

// Scratch space is on the stack, under 300 kB in all, and sets how many events form a block.
constexpr std::size_t block_values = 4096;
constexpr std::size_t block_keys = 32768;
constexpr std::size_t block_inputs = 8192;
static_assert(limits::features <= block_inputs);
// Below this, a block's fixed costs exceed those of walking each event.
constexpr std::size_t least_batch = 24;
// Pairs of an event and a tree that repay starting a thread.
constexpr std::size_t work_per_thread = 400'000;

// Applies `link` in place to `n` events. Output k of event i is at `values[k * n + i]`.
[[gnu::always_inline]] inline void apply(Link link, double* values, std::size_t n,
                                         std::size_t n_outputs) {
  switch (link) {
    case Link::identity:
      return;
    case Link::sigmoid:
      for (std::size_t i = 0; i < n * n_outputs; ++i) values[i] = 1 / (1 + std::exp(-values[i]));
      return;
    case Link::tanh:
      for (std::size_t i = 0; i < n * n_outputs; ++i) values[i] = std::tanh(values[i]);
      return;
    case Link::exp:
      for (std::size_t i = 0; i < n * n_outputs; ++i) values[i] = std::exp(values[i]);
      return;
    case Link::softmax:
      for (double* event = values; event != values + n; ++event) {
        double highest = event[0], total = 0;
        for (std::size_t k = 1; k < n_outputs; ++k) highest = std::max(highest, event[k * n]);
        for (std::size_t k = 0; k < n_outputs; ++k)
          total += event[k * n] = std::exp(event[k * n] - highest);
        for (std::size_t k = 0; k < n_outputs; ++k) event[k * n] /= total;
      }
      return;
  }
}

void map_row(const ForestSpec& spec, const float* row, float* mapped) {
  const std::size_t width = spec.feature_names.size();
  for (std::size_t i = 0; i < width; ++i) {
    if (spec.matrix.empty()) {
      const auto& range = spec.missing_range;
      const bool missing = range && row[i] >= (*range)[0] && row[i] <= (*range)[1];
      mapped[i] = missing ? std::numeric_limits<float>::quiet_NaN() : row[i];
    } else {
      const double* factors = &spec.matrix[i * width];
      mapped[i] = static_cast<float>(std::inner_product(row, row + width, factors, 0.0));
    }
  }
}

}  // namespace

class Forest::Engine {
 public:
  explicit Engine(ForestSpec spec)
      : spec_(detail::canonical(std::move(spec))),
        starts_(detail::sum_starts(spec_)),
        n_groups_(spec_.base.size() / spec_.n_outputs),
        walker_(spec_),
        stumps_(Stumps::build(spec_)),
        ranker_(Ranker::build(spec_)),
        plain_(spec_.matrix.empty() && !spec_.missing_range && !spec_.nan_score) {}

  const ForestSpec& spec() const { return spec_; }

  float score_single(const float* row, Link link) const {
    if (spec_.n_outputs != 1)
      throw std::logic_error("this model has several outputs: pass an array for them");
    float out;
    plain_ ? score_event<1>(row, link, &out) : score_mapped(row, 1, link, &out);
    return out;
  }

  // Threads take blocks of events in turn, so a slow core delays none of the others.
  void score(const float* rows, std::size_t n, Link link, float* out, unsigned threads) const {
    const std::size_t width = spec_.feature_names.size();
    const std::size_t block = std::min({block_values / spec_.n_outputs,
                                        ranker_ ? Ranker::block : block_keys / Walker::slots(width),
                                        plain_ ? block_keys : block_inputs / width});
    const auto score_some = plain_ ? &Engine::score_block : &Engine::score_mapped;
    if (n <= block) return (this->*score_some)(rows, n, link, out);
    std::atomic<std::size_t> next{0};
    const auto work = [&] {
      for (std::size_t at; (at = next.fetch_add(block, std::memory_order_relaxed)) < n;)
        (this->*score_some)(rows + at * width, std::min(block, n - at), link,
                            out + at * spec_.n_outputs);
    };
    const std::size_t wanted = std::min<std::size_t>(
        {threads, (n + block - 1) / block, n * spec_.trees.size() / work_per_thread});
    std::vector<std::thread> helpers;
    if (wanted > 1) helpers.reserve(wanted - 1);
    try {
      while (helpers.size() + 1 < wanted) helpers.emplace_back(work);
    } catch (const std::system_error&) {
      // The threads that did start share all the work.
    }
    work();
    for (std::thread& helper : helpers) helper.join();
  }

 private:
  // Every path ends here, and so gives the same bits. `add(sum, values)` adds that sum's trees to
  // the `n` values. Inlining lets the compiler drop the loops for one event of one output.
  template <std::size_t capacity, class Add>
  [[gnu::always_inline]] void combine(std::size_t n, Link link, float* out, Add add) const {
    const std::size_t n_outputs = capacity == 1 ? 1 : spec_.n_outputs, size = n * n_outputs;
    double values[capacity], total[capacity];
    std::fill_n(total, size, 0.0);
    for (std::size_t group = 0; group < n_groups_; ++group) {
      for (std::size_t k = 0; k < n_outputs; ++k) {
        const std::size_t sum = group * n_outputs + k;
        std::fill_n(values + k * n, n, spec_.base[sum]);
        add(sum, values + k * n);
      }
      // ONNX's tree operator returns float32, so the link starts from the rounded sum here too.
      for (std::size_t i = 0; i < size; ++i) values[i] = static_cast<float>(values[i]);
      apply(link, values, n, n_outputs);
      for (std::size_t i = 0; i < size; ++i) total[i] += values[i];
    }
    if (n_groups_ > 1)
      for (std::size_t i = 0; i < size; ++i) total[i] /= static_cast<double>(n_groups_);
    for (std::size_t k = 0; k < n_outputs; ++k)
      for (std::size_t i = 0; i < n; ++i)
        out[i * n_outputs + k] = static_cast<float>(total[k * n + i]);
  }

  template <std::size_t capacity>
  void score_event(const float* row, Link link, float* out) const {
    if (stumps_)
      return combine<capacity>(1, link, out, [&](std::size_t sum, double* value) {
        stumps_->add<1>(sum, row, 1, 0, value);
      });
    std::uint32_t keys[Walker::slots(limits::features)];
    walker_.prepare(row, 1, keys);
    combine<capacity>(1, link, out, [&](std::size_t sum, double* value) {
      walker_.add_one(starts_[sum], starts_[sum + 1], keys, *value);
    });
  }

  // Not inlined, so that single events do not pay for the blocks' stack frames.
  [[gnu::noinline]] void rank_block(const float* rows, std::size_t n, Link link, float* out) const {
    Ranker::Planes planes;
    ranker_->prepare(rows, n, planes);
    combine<block_values>(n, link, out, [&](std::size_t sum, double* values) {
      ranker_->add(starts_[sum], starts_[sum + 1], planes, n, values);
    });
  }

  [[gnu::noinline]] void look_up_block(const float* rows, std::size_t n, Link link,
                                       float* out) const {
    combine<block_values>(n, link, out, [&](std::size_t sum, double* values) {
      stumps_->add<block_values>(sum, rows, n, spec_.feature_names.size(), values);
    });
  }

  [[gnu::noinline]] void walk_block(const float* rows, std::size_t n, Link link, float* out) const {
    std::uint32_t keys[block_keys];
    walker_.prepare(rows, n, keys);
    combine<block_values>(n, link, out, [&](std::size_t sum, double* values) {
      walker_.add_many(starts_[sum], starts_[sum + 1], keys, n, values);
    });
  }

  void score_block(const float* rows, std::size_t n, Link link, float* out) const {
    if (n >= least_batch && stumps_) return look_up_block(rows, n, link, out);
    if (n >= least_batch)
      return ranker_ ? rank_block(rows, n, link, out) : walk_block(rows, n, link, out);
    const std::size_t width = spec_.feature_names.size();
    for (std::size_t i = 0; i < n; ++i, rows += width, out += spec_.n_outputs)
      spec_.n_outputs == 1 ? score_event<1>(rows, link, out)
                           : score_event<limits::outputs>(rows, link, out);
  }

  // For a model with a matrix, a marker for missing values or a score for NaN.
  [[gnu::noinline]] void score_mapped(const float* rows, std::size_t n, Link link,
                                      float* out) const {
    const std::size_t width = spec_.feature_names.size();
    float mapped[block_inputs];
    for (std::size_t i = 0; i < n; ++i) map_row(spec_, rows + i * width, mapped + i * width);
    score_block(mapped, n, link, out);
    for (std::size_t i = 0; spec_.nan_score && i < n; ++i, rows += width)
      if (std::any_of(rows, rows + width, [](float x) { return std::isnan(x); }))
        std::fill_n(out + i * spec_.n_outputs, spec_.n_outputs, *spec_.nan_score);
  }

  ForestSpec spec_;
  std::vector<std::size_t> starts_;
  std::size_t n_groups_;
  Walker walker_;
  std::optional<Stumps> stumps_;
  std::optional<Ranker> ranker_;
  bool plain_;
};

Forest::Forest(ForestSpec spec) : engine_(std::make_shared<const Engine>(std::move(spec))) {}

const ForestSpec& Forest::spec() const { return engine_->spec(); }

float Forest::predict(const float* features) const {
  return engine_->score_single(features, spec().link);
}

float Forest::margin(const float* features) const {
  return engine_->score_single(features, Link::identity);
}

void Forest::predict(const float* rows, std::size_t n, float* out, unsigned threads) const {
  engine_->score(rows, n, spec().link, out, threads);
}

void Forest::margin(const float* rows, std::size_t n, float* out, unsigned threads) const {
  engine_->score(rows, n, Link::identity, out, threads);
}

}  // namespace hepgrove
