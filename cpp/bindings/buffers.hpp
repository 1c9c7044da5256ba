// Views of awkward arrays' buffers as they lie in memory. Made with the GIL, read without it.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <vector>

#include <hepgrove/kinematics.hpp>

namespace hepgrove::bindings {

namespace py = pybind11;
using Index = py::array_t<std::int64_t, py::array::c_style>;

/// One coordinate of a collection. Event i owns the places [starts[i], stops[i]), or place i if
/// there are no starts. A place is a position in `values`, or in an `index` into them.
class Column {
 public:
  Column(py::array values, std::optional<Index> index, std::optional<Index> starts,
         std::optional<Index> stops)
      : owners_(py::make_tuple(values, index, starts, stops)) {
    if (values.ndim() != 1) throw py::value_error("a column's values must be one-dimensional");
    if (starts.has_value() != stops.has_value() || (starts && starts->size() != stops->size()))
      throw py::value_error("a column needs as many starts as stops");
    type_ = type_of(values.dtype());
    values_ = static_cast<const char*>(values.data());
    stride_ = values.strides(0);
    n_values_ = values.shape(0);
    n_places_ = index ? index->size() : n_values_;
    n_events_ = starts ? starts->size() : n_places_;
    if (index) index_ = index->data();
    if (starts) starts_ = starts->data(), stops_ = stops->data();
  }

  std::int64_t n_events() const { return n_events_; }

  std::size_t count(std::int64_t event) const {
    if (!starts_) return 1;
    const std::int64_t start = starts_[event], stop = stops_[event];
    if (start != stop && (start < 0 || stop < start || stop > n_places_)) invalid();
    return static_cast<std::size_t>(stop - start);
  }

  /// Sets one member of each of the event's `n` objects.
  template <class Member>
  void read(std::int64_t event, Particle* objects, std::size_t n, Member Particle::* member) const {
    if (count(event) != n)
      throw std::invalid_argument("an event's fields hold different numbers of objects");
    std::int64_t place = starts_ ? starts_[event] : event;
    for (std::size_t i = 0; i < n; ++i) objects[i].*member = static_cast<Member>(at(place++));
  }

 private:
  enum class Type { float32, float64, int32, int64 };

  static Type type_of(const py::dtype& dtype) {
    if (dtype.equal(py::dtype::of<float>())) return Type::float32;
    if (dtype.equal(py::dtype::of<double>())) return Type::float64;
    if (dtype.equal(py::dtype::of<std::int32_t>())) return Type::int32;
    if (dtype.equal(py::dtype::of<std::int64_t>())) return Type::int64;
    throw py::type_error("a column must hold float32, float64, int32 or int64");
  }

  [[noreturn]] static void invalid() {
    throw std::invalid_argument("an array points outside its own buffers");
  }

  template <class Stored>
  static double load(const char* from) {
    Stored value;
    std::memcpy(&value, from, sizeof value);
    return static_cast<double>(value);
  }

  double at(std::int64_t place) const {
    if (index_) place = index_[place];
    if (place < 0 || place >= n_values_) invalid();
    const char* from = values_ + place * stride_;
    if (type_ == Type::float32) return load<float>(from);
    if (type_ == Type::float64) return load<double>(from);
    return type_ == Type::int32 ? load<std::int32_t>(from) : load<std::int64_t>(from);
  }

  py::tuple owners_;
  Type type_;
  const char* values_;
  const std::int64_t *index_ = nullptr, *starts_ = nullptr, *stops_ = nullptr;
  std::int64_t stride_, n_values_, n_places_, n_events_;
};

/// The columns of one collection. Those that a kernel does not need are absent, and read as 0.
class Collection {
 public:
  using Optional = std::optional<Column>;

  Collection(Optional pt, Optional eta, Optional phi, Optional mass, Optional charge,
             Optional flavor) {
    add(reals_, pt, &Particle::pt);
    add(reals_, eta, &Particle::eta);
    add(reals_, phi, &Particle::phi);
    add(reals_, mass, &Particle::mass);
    add(integers_, charge, &Particle::charge);
    add(integers_, flavor, &Particle::flavor);
    if (!leading_) throw py::value_error("a collection needs at least one column");
  }

  std::int64_t n_events() const { return leading_->n_events(); }
  std::size_t count(std::int64_t event) const { return leading_->count(event); }

  /// Fills the `count(event)` objects at `objects`.
  void read(std::int64_t event, Particle* objects, std::size_t n) const {
    for (const auto& [column, member] : reals_) column.read(event, objects, n, member);
    for (const auto& [column, member] : integers_) column.read(event, objects, n, member);
  }

  /// The event's objects, valid until `scratch` is used again.
  Particles read(std::int64_t event, std::vector<Particle>& scratch) const {
    const std::size_t n = count(event);
    if (scratch.size() < n) scratch.resize(n);
    read(event, scratch.data(), n);
    return {scratch.data(), n};
  }

  Particle only(std::int64_t event) const {
    if (count(event) != 1) throw std::invalid_argument("expected exactly one object per event");
    Particle object;
    read(event, &object, 1);
    return object;
  }

 private:
  template <class Member>
  using Columns = std::vector<std::pair<Column, Member Particle::*>>;

  template <class Member>
  void add(Columns<Member>& columns, const Optional& column, Member Particle::* member) {
    if (!column) return;
    if (!leading_) leading_ = column;
    if (column->n_events() != n_events()) throw py::value_error("fields differ in length");
    columns.emplace_back(*column, member);
  }

  Optional leading_;
  Columns<double> reals_;
  Columns<int> integers_;
};

}  // namespace hepgrove::bindings
