// What the trigger knows of each analysis: its part of the stream, and its features.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <hepgrove/dihiggs.hpp>
#include <hepgrove/pairing.hpp>
#include <hepgrove/trilepton.hpp>

#include "stream.hpp"

namespace hepgrove::trigger {

// Each analysis has plain features, and more that are computed only for a model that takes them.
class Trilepton {
 public:
  static constexpr const char* name = "trilepton";
  static constexpr std::size_t n_plain = trilepton::feature_names.size();

  static std::vector<std::string> features() {
    std::vector<std::string> all(trilepton::feature_names.begin(), trilepton::feature_names.end());
    all.insert(all.end(), trilepton::extended_names.begin(), trilepton::extended_names.end());
    return all;
  }

  Trilepton(Stream& stream, bool more)
      : more_(more), is_extended_(stream.word("_extended")), z_mass_(stream.number()) {
    if (more && !is_extended_)
      stream.fail("the model has extended features: add --extended to 'hepgrove objects'");
  }

  void read(Stream& stream) {
    missing_.pt = stream.momentum();
    missing_.phi = stream.number();
    for (Particle& lepton : stream.list(leptons_)) {
      lepton = {stream.momentum(), stream.number(), stream.number()};
      lepton.charge = static_cast<int>(stream.integer(-100, 100));
      lepton.flavor = static_cast<int>(stream.integer(0, 100));
    }
    for (Particle& jet : stream.list(jets_))
      jet = is_extended_ ? stream.jet() : Particle{stream.momentum()};
  }

  void compute(float* values) {
    sort_by_pt(leptons_.data(), leptons_.data() + leptons_.size());
    const auto plain = trilepton::features(leptons_, jets_, missing_, z_mass_);
    values = std::copy(plain.begin(), plain.end(), values);
    if (!more_) return;
    const auto extended = trilepton::extended_features(leptons_, jets_, missing_, z_mass_);
    std::copy(extended.begin(), extended.end(), values);
  }

 private:
  bool more_, is_extended_;
  double z_mass_;
  Particle missing_;
  std::vector<Particle> leptons_, jets_;
};

class DiHiggs {
 public:
  static constexpr const char* name = "dihiggs";
  static constexpr std::size_t n_plain = dihiggs::feature_names.size();

  static std::vector<std::string> features() {
    std::vector<std::string> all(dihiggs::feature_names.begin(), dihiggs::feature_names.end());
    for (std::size_t i = dihiggs::n_event_level; i < n_plain; ++i) all.push_back("chi2_" + all[i]);
    return all;
  }

  DiHiggs(Stream& stream, bool more) : more_(more), higgs_mass_(stream.number()) {
    if (stream.integer(0, 1)) target_ = higgs_mass_;
  }

  void read(Stream& stream) {
    missing_.pt = stream.momentum();
    for (auto* jets : {&b_jets_, &light_jets_})
      for (Particle& jet : stream.list(*jets)) jet = stream.jet();
  }

  void compute(float* values) {
    for (auto* jets : {&b_jets_, &light_jets_})
      sort_by_pt(jets->data(), jets->data() + jets->size());
    const auto plain = dihiggs::features(b_jets_, light_jets_, missing_, target_);
    values = std::copy(plain.begin(), plain.end(), values);
    if (!more_) return;
    const auto chi2 = dihiggs::features(b_jets_, light_jets_, missing_, higgs_mass_);
    std::copy(chi2.begin() + dihiggs::n_event_level, chi2.end(), values);
  }

 private:
  bool more_;
  double higgs_mass_;
  std::optional<double> target_;
  Particle missing_;
  std::vector<Particle> b_jets_, light_jets_;
};

}  // namespace hepgrove::trigger
