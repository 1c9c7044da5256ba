#include <hepgrove/stransverse.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include <hepgrove/pairing.hpp>

namespace hepgrove {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double square(double x) { return x * x; }

struct Vector {
  double x, y;
};

Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y}; }
Vector operator*(double k, Vector a) { return {k * a.x, k * a.y}; }
double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y; }
double cross(Vector a, Vector b) { return a.x * b.y - a.y * b.x; }

Vector transverse(const Particle& p, double origin = 0) {
  return {p.pt * std::cos(p.phi - origin), p.pt * std::sin(p.phi - origin)};
}

// Delphes gives some jets a tiny negative mass.
double mass_of(const Particle& p) { return std::max(p.mass, 0.0); }

// The symmetric matrix of xx x² + 2 xy x y + yy y² + 2 x x + 2 y y + one.
struct Conic {
  double xx, xy, yy, x, y, one;

  Conic adjugate() const {
    return {yy * one - y * y, x * y - xy * one, xx * one - x * x,
            xy * y - yy * x,  xy * x - xx * y,  xx * yy - xy * xy};
  }
  double trace_with(const Conic& c) const {
    return xx * c.xx + yy * c.yy + one * c.one + 2 * (xy * c.xy + x * c.x + y * c.y);
  }
};

// One side of an event: a visible particle, and an invisible one of momentum q - centre.
struct Side {
  Vector p, centre;
  double m2, invisible2;

  // Negative where the squared transverse mass is below `parent2`.
  Conic within(double parent2) const {
    const double gap = (parent2 - m2 - invisible2) / 2, along = gap - dot(p, centre);
    const double across = cross(p, centre);
    return {m2 + p.y * p.y,
            -p.x * p.y,
            m2 + p.x * p.x,
            p.y * across - m2 * centre.x - gap * p.x,
            -p.x * across - m2 * centre.y - gap * p.y,
            (m2 + dot(p, p)) * invisible2 + m2 * dot(centre, centre) + across * across -
                gap * (2 * along - gap)};
  }
  double determinant(double parent2) const {
    return square(m2 + dot(p, p)) * (m2 * invisible2 - square((parent2 - m2 - invisible2) / 2));
  }
  double mt_squared(Vector q) const {
    return m2 + invisible2 +
           2 * (std::sqrt((m2 + dot(p, p)) * (invisible2 + dot(q, q))) - dot(p, q));
  }
};

// Two convex regions A < 0 and B < 0 are apart if some A + t B with t > 0 is positive everywhere,
// that is, if the cubic det(A + t B) rises above zero.
bool are_apart(const Side& first, const Side& second, double parent2) {
  const Conic a = first.within(parent2), b = second.within(parent2);
  const double c0 = first.determinant(parent2), c3 = second.determinant(parent2);
  const double c1 = a.adjugate().trace_with(b), c2 = b.adjugate().trace_with(a);
  const double discriminant = c2 * c2 - 3 * c1 * c3;
  if (discriminant <= 0) return false;
  const double root = std::sqrt(discriminant);
  const double peak = c2 > 0 ? (c2 + root) / (-3 * c3) : c1 / (root - c2);
  return peak > 0 && c0 + peak * (c1 + peak * (c2 + peak * c3)) > 0;
}

// With the lepton's W on shell, the neutrino has two free coordinates x. They can be chosen so that
// the squared mass of its top is `least_mass2` + s, with s = |x|². The other top is no heavier if
//   sum_i [h_i x_i² + 2 (g_i + s dg_i) x_i] + c0 + c1 s + c2 s² <= 0,   where h_0 = 0 <= h_1.
struct TopPair {
  double least_mass2, first_s, h1, c0, c1, c2;
  Vector g, dg;
};

// What all assignments of an event's jets share. Azimuths count from the lepton's.
struct Frame {
  double pt, phi, sine, cosine, w_mass;  // The sine and cosine are of the lepton's polar angle.
  Vector missing;
};

Frame frame_of(const Particle& lepton, const Particle& missing, double mass_of_w) {
  const double e = std::exp(lepton.eta), sine = 2 / (e + 1 / e);
  return {lepton.pt, lepton.phi,
          sine,      sine * (e - 1 / e) / 2,
          mass_of_w, transverse(missing, lepton.phi)};
}

struct Jet {
  Vector p;
  double pz, mass;
};

Jet jet_in(const Frame& frame, const Particle& jet) {
  const double e = std::exp(jet.eta);
  return {transverse(jet, frame.phi), jet.pt * (e - 1 / e) / 2, mass_of(jet)};
}

TopPair top_pair(const Frame& lepton, const Jet& own, const Jet& other) {
  // Axes: along the lepton, and across it towards larger theta and larger phi.
  const double sine = lepton.sine, cosine = lepton.cosine, w2 = square(lepton.w_mass);
  const Vector b = own.p;
  const double own2 = square(own.mass), bz = own.pz;
  const double energy = std::sqrt(own2 + dot(b, b) + bz * bz);
  // Energy minus momentum along the lepton, of the jet and of the neutrino.
  const double jet = std::max(energy - b.x * sine - bz * cosine, 1e-9 * energy);
  const double neutrino = w2 * sine / (2 * lepton.pt), ratio = neutrino / jet;
  const Vector k = ratio * Vector{b.x * cosine - bz * sine, b.y};

  // The unseen W has the transverse momentum q - x_0 u - x_1 v - s w.
  const double unit = std::sqrt(ratio), lean = sine / neutrino;
  const Vector q =
      lepton.missing - Vector{k.x * cosine + lean * (dot(k, k) - square(neutrino)) / 2, k.y};
  Vector u = unit * Vector{cosine + lean * k.x, 0}, v = unit * Vector{lean * k.y, 1};
  const Vector w{lean * ratio / 2, 0}, p = other.p;
  const double m2 = square(other.mass);
  const auto form = [&](Vector a, Vector c) { return m2 * dot(a, c) + cross(p, a) * cross(p, c); };

  const double half = (form(v, v) - form(u, u)) / 2;
  const double spread = std::sqrt(square(half) + square(form(u, v)));
  Vector axis = half > 0 ? Vector{half + spread, -form(u, v)} : Vector{-form(u, v), spread - half};
  axis = spread > 0 ? (1 / std::sqrt(dot(axis, axis))) * axis : Vector{1, 0};
  const Vector softest = axis.x * u - (-axis.y) * v;
  v = axis.x * v - axis.y * u;
  u = softest;

  TopPair pair{};
  pair.least_mass2 = w2 + own2 + 2 * lepton.pt / sine * jet + ratio * own2;
  pair.first_s = std::max(square(lepton.w_mass + other.mass) - pair.least_mass2, 1e-4);
  pair.h1 = 2 * spread;
  const double gap = (pair.least_mass2 - w2 - m2) / 2;
  pair.g = {gap * dot(p, u) - form(q, u), gap * dot(p, v) - form(q, v)};
  pair.dg = {dot(p, u) / 2 + form(w, u), dot(p, v) / 2 + form(w, v)};
  pair.c0 = (m2 + dot(p, p)) * w2 + form(q, q) - gap * (gap + 2 * dot(p, q));
  pair.c1 = form(u, u) - 2 * form(q, w) - gap - dot(p, q) + 2 * gap * dot(p, w);
  pair.c2 = form(w, w) - 0.25 + dot(p, w);
  return pair;
}

// The Lagrange multiplier of |x|² = s, by Newton's method on 1/|x|, which is nearly linear in it.
double multiplier(Vector g, double h1, double s) {
  const double radius = std::sqrt(s), tiny = 1e-12 * (h1 + std::abs(g.y) / radius) + 1e-100;
  double mu = std::max({std::abs(g.x) / radius, std::abs(g.y) / radius - h1, tiny});
  for (int step = 0; step < 30; ++step) {
    const double first = 1 / mu, second = 1 / (mu + h1);
    const double a = square(g.x * first), b = square(g.y * second);
    if (a + b <= s * (1 + 1e-5)) break;
    mu += (std::sqrt((a + b) / s) - 1) * (a + b) / (a * first + b * second);
  }
  return mu;
}

// The masses that fit need not form one interval, so a bisection or a scan could miss the least.
// For any multiplier, the dual of the problem on the circle |x|² = s is a lower bound, and a
// quadratic in s. Stepping to its next root skips no solution, and converges as Newton's method.
double least_mass2(const TopPair& pair, double limit2) {
  double s = pair.first_s;
  for (int step = 0; step < 200; ++step) {
    if (pair.least_mass2 + s >= limit2) return infinity;
    const Vector g = pair.g - (-s) * pair.dg;
    const double mu = multiplier(g, pair.h1, s);
    const Vector inverse{1 / mu, 1 / (mu + pair.h1)};
    const auto scaled = [&](Vector a, Vector b) {
      return a.x * b.x * inverse.x + a.y * b.y * inverse.y;
    };
    const double value = pair.c0 + s * (pair.c1 - mu + s * pair.c2) - scaled(g, g);
    if (value <= 0) break;
    const double slope = pair.c1 - mu + 2 * s * pair.c2 - 2 * scaled(g, pair.dg);
    const double curvature = pair.c2 - scaled(pair.dg, pair.dg);
    const double discriminant = slope * slope - 4 * curvature * value;
    if (discriminant < 0 || (slope >= 0 && curvature >= 0)) return infinity;
    const double root = std::sqrt(discriminant);
    const double advance =
        slope < 0 ? 2 * value / (root - slope) : (slope + root) / (-2 * curvature);
    s += advance;
    if (advance < 1e-7 * s) break;
  }
  return pair.least_mass2 + s;
}

}  // namespace

double mt2(const Particle& a, const Particle& b, const Particle& missing, double invisible_mass) {
  const double least = std::max(mass_of(a), mass_of(b)) + invisible_mass;
  const double scale = a.pt + b.pt + missing.pt + least;
  if (!(scale > 0 && scale < infinity)) return scale;
  const Vector total = (1 / scale) * transverse(missing, a.phi);
  // A trace of mass closes the parabolas of massless particles, which are degenerate if parallel.
  const auto side = [&](const Particle& visible, double sign, Vector centre) {
    return Side{(sign / scale) * transverse(visible, a.phi), centre,
                square(std::max(mass_of(visible) / scale, 1e-7)), square(invisible_mass / scale)};
  };
  // The second invisible particle has the momentum total - q, so its side is mirrored.
  const Side first = side(a, 1, {0, 0}), second = side(b, -1, total);
  double low = std::sqrt(std::max(first.m2, second.m2)) + invisible_mass / scale;
  double high = std::sqrt(std::max(first.mt_squared(0.5 * total), second.mt_squared(-0.5 * total)));
  const double start = low;
  while (high - low > 1e-9) {
    const double middle = (low + high) / 2;
    (are_apart(first, second, middle * middle) ? low : high) = middle;
  }
  return low == start ? least : scale * high;
}

double mt2w(const Particle& lepton, const Particle& with_lepton, const Particle& other,
            const Particle& missing, double mass_of_w) {
  const Frame frame = frame_of(lepton, missing, mass_of_w);
  const TopPair pair = top_pair(frame, jet_in(frame, with_lepton), jet_in(frame, other));
  return std::sqrt(least_mass2(pair, infinity));
}

double mt2w(const Particle& lepton, Particles b_jets, Particles light_jets, const Particle& missing,
            double mass_of_w) {
  const std::size_t n_tags = b_jets.size();
  const std::size_t n_light = n_tags < 2 ? std::min<std::size_t>(light_jets.size(), 3) : 0;
  const auto jet = [&](std::size_t i) { return i < n_tags ? b_jets[i] : light_jets[i - n_tags]; };
  const Frame frame = frame_of(lepton, missing, mass_of_w);
  double least = infinity;
  for_each_pair(n_tags + n_light, [&](auto i, auto j) {
    if (n_tags == 1 && i > 0) return;
    const Jet a = jet_in(frame, jet(i)), b = jet_in(frame, jet(j));
    TopPair first = top_pair(frame, a, b), second = top_pair(frame, b, a);
    // The likelier first, since its answer cuts the other's search short.
    if (second.least_mass2 < first.least_mass2) std::swap(first, second);
    least = std::min(least, least_mass2(first, least));
    least = std::min(least, least_mass2(second, least));
  });
  return std::sqrt(least);
}

}  // namespace hepgrove
