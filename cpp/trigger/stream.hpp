// Reads the text stream of selected objects that docs/cpp.md defines.
#pragma once

#include <cmath>
#include <cstdlib>
#include <istream>
#include <stdexcept>
#include <string>
#include <vector>

#include <hepgrove/kinematics.hpp>

namespace hepgrove::trigger {

struct Event {
  long long entry = 0;
  Particle missing;
  std::vector<Particle> leptons, jets;
};

class Stream {
 public:
  explicit Stream(std::istream& input) : input_(input), line_(longest_line) {
    if (!next_line() || !word("hepgrove-objects"))
      fail("this is no stream of objects: make one with 'hepgrove objects'");
    if (number() != 1) fail("the stream has a later format: upgrade hepgrove");
    if (!word("trilepton")) fail("the stream is not of the trilepton analysis");
    is_extended_ = word("_extended");
    z_mass_ = number();
    finish_line();
  }

  double z_mass() const { return z_mass_; }
  bool is_extended() const { return is_extended_; }

  /// False after the last event.
  bool read(Event& event) {
    if (!next_line()) fail("the stream stops before its 'end' line: its source failed");
    if (word("end")) {
      if (integer(0, 1e15) != n_events_) fail("the 'end' line counts another number of events");
      finish_line();
      if (next_line()) fail("the stream goes on after its 'end' line");
      return false;
    }
    event.entry = integer(0, 1e15);
    event.missing.pt = momentum();
    event.missing.phi = number();
    event.leptons.resize(static_cast<std::size_t>(integer(0, most_objects)));
    for (Particle& lepton : event.leptons) {
      lepton.pt = momentum();
      lepton.eta = number();
      lepton.phi = number();
      lepton.charge = static_cast<int>(integer(-100, 100));
      lepton.flavor = static_cast<int>(integer(0, 100));
    }
    event.jets.resize(static_cast<std::size_t>(integer(0, most_objects)));
    for (Particle& jet : event.jets) {
      jet.pt = momentum();
      if (is_extended_) jet.eta = number(), jet.phi = number(), jet.mass = number();
    }
    finish_line();
    ++n_events_;
    return true;
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw std::runtime_error("input line " + std::to_string(line_number_) + ": " + problem);
  }

 private:
  static constexpr std::size_t longest_line = 1 << 16;
  static constexpr double most_objects = 1000;

  void skip_blanks() {
    while (*at_ == ' ' || *at_ == '\t' || *at_ == '\r') ++at_;
  }

  // Passes over empty lines and comments.
  bool next_line() {
    do {
      ++line_number_;
      if (!input_.getline(line_.data(), longest_line)) {
        if (!input_.eof()) fail("the line is too long, or unreadable");
        return false;
      }
      at_ = line_.data();
      skip_blanks();
    } while (*at_ == '\0' || *at_ == '#');
    return true;
  }

  void finish_line() {
    skip_blanks();
    if (*at_ != '\0') fail("the line holds more than its counts say");
  }

  bool word(std::string_view expected) {
    skip_blanks();
    if (std::string_view(at_).substr(0, expected.size()) != expected) return false;
    at_ += expected.size();
    return true;
  }

  double number() {
    char* end = nullptr;
    const double value = std::strtod(at_, &end);
    const bool whole = *end == ' ' || *end == '\t' || *end == '\r' || *end == '\0';
    if (end == at_ || !whole || !std::isfinite(value))
      fail("expected a finite number, with a decimal point and with blanks between numbers");
    at_ = end;
    return value;
  }

  double momentum() {
    const double value = number();
    if (value < 0) fail("a transverse momentum is negative");
    return value;
  }

  long long integer(double least, double most) {
    const double value = number();
    if (value < least || value > most || value != std::floor(value))
      fail("an entry, count, charge or flavour is out of range");
    return static_cast<long long>(value);
  }

  std::istream& input_;
  std::vector<char> line_;
  const char* at_ = "";
  long long line_number_ = 0, n_events_ = 0;
  double z_mass_ = 0;
  bool is_extended_ = false;
};

}  // namespace hepgrove::trigger
