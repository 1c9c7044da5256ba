// Reads the text stream of selected objects that docs/cpp.md defines.
#pragma once

#include <cmath>
#include <cstdlib>
#include <istream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <hepgrove/kinematics.hpp>

namespace hepgrove::trigger {

class Stream {
 public:
  explicit Stream(std::istream& input) : input_(input), line_(longest_line) {
    if (!next_line() || !word("hepgrove-objects"))
      fail("this is no stream of objects: make one with 'hepgrove objects'");
    if (number() != 1) fail("the stream has a later format: upgrade hepgrove");
  }

  /// Goes on to the next event's line, and returns its entry; nothing after the last event.
  std::optional<long long> next_event() {
    finish_line();
    if (!next_line()) fail("the stream stops before its 'end' line: its source failed");
    if (!word("end")) return ++n_events_, integer(0, 1e15);
    if (integer(0, 1e15) != n_events_) fail("the 'end' line counts another number of events");
    finish_line();
    if (next_line()) fail("the stream goes on after its 'end' line");
    return {};
  }

  /// Reads a count, and gives `objects` that size.
  std::vector<Particle>& list(std::vector<Particle>& objects) {
    objects.resize(static_cast<std::size_t>(integer(0, most_objects)));
    return objects;
  }

  Particle jet() { return {momentum(), number(), number(), number()}; }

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

  std::istream& input_;
  std::vector<char> line_;
  const char* at_ = "";
  long long line_number_ = 0, n_events_ = 0;
};

}  // namespace hepgrove::trigger
