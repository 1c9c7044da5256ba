// hepgrove-trigger: computes features, scores and decides, one event at a time.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <random>

#include <hepgrove/forest.hpp>

#include "analyses.hpp"
#include "stream.hpp"

namespace hepgrove::trigger {
namespace {

constexpr const char* usage =
    "Usage: hepgrove objects EVENTS.root | hepgrove-trigger MODEL.onnx [OPTIONS]\n\n"
    "  --min-score X    accept events whose score is at least X (the default, with 0.5)\n"
    "  --min-margin X   accept by the margin instead, as for a threshold of results.json\n"
    "  --output FILE    write each event's entry, score or margin, and decision as CSV\n";

struct Options {
  std::string model, output;
  double threshold = 0.5;
  bool on_margin = false;
};

Options parse(const std::vector<std::string>& words) {
  Options options;
  int n_thresholds = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const bool is_threshold = word == "--min-score" || word == "--min-margin";
    if (!is_threshold && word != "--output") {
      if (word[0] == '-' || !options.model.empty())
        throw std::runtime_error("unexpected argument '" + word + "': see --help");
      options.model = word;
    } else if (++i == words.size()) {
      throw std::runtime_error(word + " needs a value");
    } else if (is_threshold) {
      char* end = nullptr;
      options.threshold = std::strtod(words[i].c_str(), &end);
      options.on_margin = word == "--min-margin";
      if (words[i].empty() || *end != '\0' || !std::isfinite(options.threshold))
        throw std::runtime_error(word + " needs a number, not '" + words[i] + "'");
      if (++n_thresholds > 1) throw std::runtime_error("give one threshold only");
    } else {
      options.output = words[i];
    }
  }
  if (options.model.empty()) throw std::runtime_error("name a model: see --help");
  return options;
}

// Where each of the model's inputs stands among the analysis's features.
template <class Analysis>
std::vector<std::size_t> positions(const Forest& forest, const std::string& path) {
  if (forest.n_outputs() != 1)
    throw std::runtime_error(path + ": has several outputs, but a decision needs one");
  const std::vector<std::string> known = Analysis::features();
  std::vector<std::size_t> found;
  for (const std::string& name : forest.feature_names()) {
    const auto place = std::find(known.begin(), known.end(), name);
    if (place == known.end())
      throw std::runtime_error(path + ": '" + name + "' is not among the " + Analysis::name +
                               " features: "
                               "use a model that was trained on them, under their names");
    found.push_back(static_cast<std::size_t>(place - known.begin()));
  }
  return found;
}

// Counts per nanosecond, so that memory does not grow with the stream.
class Latencies {
 public:
  void add(std::chrono::nanoseconds time) { ++counts_[time.count()], ++total_; }

  double microseconds(double quantile) const {
    double seen = 0;
    for (const auto& [time, count] : counts_)
      if ((seen += count) >= quantile * total_) return static_cast<double>(time) / 1000;
    return 0;
  }

 private:
  std::map<long long, double> counts_;
  double total_ = 0;
};

// A file that takes its name only once it is whole.
class Output {
 public:
  explicit Output(const std::string& path)
      : path_(path),
        partial_(path + "." + std::to_string(std::random_device()()) + ".partial"),
        file_(partial_) {
    check();
    file_ << std::setprecision(9);
  }
  ~Output() { std::remove(partial_.c_str()); }

  std::ostream& file() { return file_; }
  void finish() {
    file_.close();
    check();
    std::filesystem::rename(partial_, path_);
  }

 private:
  void check() const {
    if (!file_) throw std::runtime_error(path_ + ": cannot be written: check the folder and disk");
  }

  std::string path_, partial_;
  std::ofstream file_;
};

template <class Analysis>
void decide(const Forest& forest, Stream& stream, const Options& options) {
  const std::vector<std::size_t> order = positions<Analysis>(forest, options.model);
  if (std::error_code absent; std::filesystem::equivalent(options.model, options.output, absent))
    throw std::runtime_error(options.output + " is the model too: give another name to --output");
  std::optional<Output> output;
  if (!options.output.empty())
    output.emplace(options.output).file()
        << "entry," << (options.on_margin ? "margin" : "score") << ",accepted\n";

  Analysis analysis(stream, *std::max_element(order.begin(), order.end()) >= Analysis::n_plain);
  Latencies latencies;
  long long n_events = 0, n_accepted = 0;
  std::vector<float> features(Analysis::features().size()), inputs(order.size());
  for (; const auto entry = stream.next_event(); ++n_events) {
    analysis.read(stream);
    const auto start = std::chrono::steady_clock::now();
    try {
      analysis.compute(features.data());
    } catch (const std::invalid_argument& error) {
      stream.fail(error.what());
    }
    for (std::size_t i = 0; i < order.size(); ++i) inputs[i] = features[order[i]];
    const float value =
        options.on_margin ? forest.margin(inputs.data()) : forest.predict(inputs.data());
    const bool accepted = value >= options.threshold;
    latencies.add(std::chrono::steady_clock::now() - start);
    n_accepted += accepted;
    if (output) output->file() << *entry << ',' << value << ',' << accepted << '\n';
  }
  if (output) output->finish();

  std::printf("events: %lld\naccepted: %lld\n", n_events, n_accepted);
  if (n_events == 0) return;
  std::printf("accept rate: %.6g\n",
              static_cast<double>(n_accepted) / static_cast<double>(n_events));
  std::printf("latency in microseconds: median %.2f, 99%% %.2f, 99.9%% %.2f\n",
              latencies.microseconds(0.5), latencies.microseconds(0.99),
              latencies.microseconds(0.999));
}

void run(const Options& options) {
  const Forest forest = Forest::load(options.model);
  Stream stream(std::cin);
  if (stream.word(Trilepton::name)) return decide<Trilepton>(forest, stream, options);
  if (stream.word(DiHiggs::name)) return decide<DiHiggs>(forest, stream, options);
  stream.fail("the stream is of neither the trilepton nor the dihiggs analysis");
}

}  // namespace
}  // namespace hepgrove::trigger

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (const std::string& word : words)
    if (word == "--help" || word == "-h") return std::fputs(hepgrove::trigger::usage, stdout) < 0;
  try {
    hepgrove::trigger::run(hepgrove::trigger::parse(words));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
