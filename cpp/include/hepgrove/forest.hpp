// Tree ensembles: their one form, and scoring.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace hepgrove {

/// A model that is malformed, unreadable or beyond the limits below.
class ModelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace limits {
inline constexpr std::size_t features = 2000;
inline constexpr std::size_t outputs = 256;
inline constexpr std::size_t groups = 4096;
inline constexpr std::size_t trees = 1'000'000;
inline constexpr std::size_t nodes_per_tree = 1'000'000;
inline constexpr std::size_t nodes = 30'000'000;
inline constexpr std::size_t file_bytes = 2'147'483'647;  // Protobuf's own limit.
}  // namespace limits

/// An event goes left if `x[feature] <= value`, or if `x[feature]` is NaN and `missing_left`.
struct Node {
  std::int32_t feature;  ///< Negative in a leaf.
  float value;           ///< The threshold, or a leaf's term of the sum.
  std::int32_t left;     ///< Positions in the tree's nodes. The root is at 0.
  std::int32_t right;
  bool missing_left;
};

struct Tree {
  std::vector<Node> nodes;
  std::size_t sum = 0;  ///< The sum that it adds to: `group * n_outputs + output`.
};

enum class Link { identity, sigmoid, softmax, tanh, exp };

/// What the output means. It changes no score, but decides how a model is exported.
enum class Task { probability, discriminant, regression };

/// Each group adds its leaves to `base`, one sum per output, and applies the link function.
/// The score is the mean over groups; the margin is the mean of the sums themselves.
struct ForestSpec {
  std::vector<std::string> feature_names;
  std::vector<Tree> trees;
  std::vector<float> base;  ///< One per sum.
  std::size_t n_outputs = 1;
  Link link = Link::identity;
  Task task = Task::probability;

  /// If not empty, the trees see `matrix * x`, rounded to float. It is square, and stored by rows.
  std::vector<double> matrix;
  /// Inputs within these bounds, inclusive, count as NaN. Not together with a matrix.
  std::optional<std::array<float, 2>> missing_range;
  /// The score and margin of an event with any NaN input. TMVA's Reader gives -999.
  std::optional<float> nan_score;
};

/// An immutable model, cheap to copy. Scoring is thread-safe, allocates nothing unless asked for
/// threads, and gives the same bits for one event or many, on any number of threads.
class Forest {
 public:
  /// Throws ModelError if `spec` does not describe trees within the limits.
  explicit Forest(ForestSpec spec);

  /// Reads an ONNX file written by hepgrove. Throws ModelError for any other.
  static Forest load(const std::string& path);
  static Forest from_onnx(std::string_view bytes);

  /// The model, with each tree's nodes in breadth-first order.
  const ForestSpec& spec() const;
  const std::vector<std::string>& feature_names() const { return spec().feature_names; }
  std::size_t n_features() const { return feature_names().size(); }
  std::size_t n_outputs() const { return spec().n_outputs; }

  /// One event. Throws std::logic_error if the model has several outputs.
  float predict(const float* features) const;
  float margin(const float* features) const;

  /// `n` rows of `n_features()` values in, `n` rows of `n_outputs()` values out.
  void predict(const float* rows, std::size_t n, float* out, unsigned threads = 1) const;
  void margin(const float* rows, std::size_t n, float* out, unsigned threads = 1) const;

 private:
  class Engine;
  std::shared_ptr<const Engine> engine_;
};

}  // namespace hepgrove
