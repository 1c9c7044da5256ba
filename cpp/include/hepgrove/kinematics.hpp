// Kinematics of single objects and small systems. Momenta and masses are in GeV.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace hepgrove {

inline constexpr double pi = 3.14159265358979323846;

/// A reconstructed object. Missing momentum uses `pt` and `phi` alone.
struct Particle {
  double pt = 0;
  double eta = 0;
  double phi = 0;
  double mass = 0;
  int charge = 0;
  int flavor = 0;  ///< Any label that is equal for leptons of one flavour.
};

/// The objects of one collection in one event. It does not own them.
class Particles {
 public:
  Particles(const Particle* first, std::size_t size) : first_(first), size_(size) {}
  template <class Container>
  Particles(const Container& items) : Particles(items.data(), items.size()) {}

  const Particle* begin() const { return first_; }
  const Particle* end() const { return first_ + size_; }
  std::size_t size() const { return size_; }
  const Particle& operator[](std::size_t i) const { return first_[i]; }

 private:
  const Particle* first_;
  std::size_t size_;
};

class FourMomentum {
 public:
  FourMomentum() = default;
  explicit FourMomentum(const Particle& p)
      : px_(p.pt * std::cos(p.phi)), py_(p.pt * std::sin(p.phi)) {
    const double rising = std::exp(p.eta);  // One exp costs a third of a sinh.
    pz_ = p.pt * 0.5 * (rising - 1 / rising);
    // A negative mass stands for a negative squared mass, as in ROOT.
    e_ = std::sqrt(std::max(p.pt * p.pt + pz_ * pz_ + p.mass * std::abs(p.mass), 0.0));
  }

  friend FourMomentum operator+(FourMomentum a, const FourMomentum& b) {
    a.px_ += b.px_;
    a.py_ += b.py_;
    a.pz_ += b.pz_;
    a.e_ += b.e_;
    return a;
  }

  /// Zero where rounding makes the square negative.
  double mass() const {
    return std::sqrt(std::max(e_ * e_ - px_ * px_ - py_ * py_ - pz_ * pz_, 0.0));
  }

  double rapidity() const { return e_ > std::abs(pz_) ? std::atanh(pz_ / e_) : 0; }

  /// In polar coordinates. With no transverse momentum, the pseudorapidity is 0.
  Particle particle() const {
    const double pt = std::sqrt(px_ * px_ + py_ * py_);
    return {pt, pt > 0 ? std::asinh(pz_ / pt) : 0, std::atan2(py_, px_), mass()};
  }

 private:
  double px_ = 0, py_ = 0, pz_ = 0, e_ = 0;
};

/// The absolute difference in azimuth, in [0, pi].
inline double delta_phi(const Particle& a, const Particle& b) {
  double difference = std::abs(a.phi - b.phi);
  if (difference > 2 * pi) difference = std::fmod(difference, 2 * pi);
  return std::min(difference, 2 * pi - difference);
}

/// The distance in pseudorapidity and azimuth.
inline double delta_r(const Particle& a, const Particle& b) {
  const double eta = a.eta - b.eta, phi = delta_phi(a, b);
  return std::sqrt(eta * eta + phi * phi);
}

/// sqrt(2 pT MET (1 - cos dphi)), in a form that does not cancel at small angles.
inline double transverse_mass(const Particle& visible, const Particle& missing) {
  return 2 * std::sqrt(visible.pt * missing.pt) * std::sin(delta_phi(visible, missing) / 2);
}

inline FourMomentum total(Particles system) {
  FourMomentum sum;
  for (const Particle& p : system) sum = sum + FourMomentum(p);
  return sum;
}

inline double invariant_mass(Particles system) { return total(system).mass(); }

inline double scalar_pt_sum(Particles objects) {
  double sum = 0;
  for (const Particle& p : objects) sum += p.pt;
  return sum;
}

}  // namespace hepgrove
