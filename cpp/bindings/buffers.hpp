// Views of awkward arrays' buffers as they lie in memory. Made with the GIL, read without it.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <hepgrove/kinematics.hpp>

namespace hepgrove::bindings {

namespace py = pybind11;
using Index = py::array_t<std::int64_t, py::array::c_style>;

/// One coordinate of all the objects of a collection.
class Column {
 public:
  explicit Column(const py::array& values) : owner_(values), type_(type_of(values.dtype())) {
    if (values.ndim() != 1) throw py::value_error("a column must be one-dimensional");
    data_ = static_cast<const char*>(values.data());
    stride_ = values.strides(0);
  }

  /// Sets `objects[i].*member` to the value at `rows[i]`.
  template <class Member>
  void gather(const std::int64_t* rows, std::size_t n, Particle* objects,
              Member Particle::* member) const {
    const auto loop = [&](auto value) {
      for (std::size_t i = 0; i < n; ++i) {
        std::memcpy(&value, data_ + rows[i] * stride_, sizeof value);
        objects[i].*member = static_cast<Member>(value);
      }
    };
    if (type_ == Type::float32) return loop(float{});
    if (type_ == Type::float64) return loop(double{});
    type_ == Type::int32 ? loop(std::int32_t{}) : loop(std::int64_t{});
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

  py::array owner_;
  Type type_;
  const char* data_;
  std::int64_t stride_;
};

/// Event i owns the places [starts[i], stops[i]), or place i if there are no starts. A place is a
/// row of the columns, or of an `index` into them. Coordinates without a column read as 0.
class Collection {
 public:
  Collection(const std::map<std::string, py::array>& columns, std::optional<Index> index,
             std::optional<Index> starts, std::optional<Index> stops)
      : owners_(py::make_tuple(index, starts, stops)) {
    if (columns.empty()) throw py::value_error("a collection needs a column");
    if (starts.has_value() != stops.has_value() || (starts && starts->size() != stops->size()))
      throw py::value_error("a collection needs as many starts as stops");
    n_rows_ = columns.begin()->second.size();
    for (const auto& [name, values] : columns) {
      if (values.size() != n_rows_) throw py::value_error("the columns differ in length");
      if (name == "charge" || name == "flavor")
        integers_.emplace_back(values, name == "charge" ? &Particle::charge : &Particle::flavor);
      else
        reals_.emplace_back(values, real_member(name));
    }
    n_places_ = index ? index->size() : n_rows_;
    n_events_ = starts ? starts->size() : n_places_;
    if (index) index_ = index->data();
    if (starts) starts_ = starts->data(), stops_ = stops->data();
  }

  std::int64_t n_events() const { return n_events_; }

  std::size_t count(std::int64_t event) const {
    if (!starts_) return 1;
    const std::int64_t start = starts_[event], stop = stops_[event];
    if ((start != stop) & ((start < 0) | (stop < start) | (stop > n_places_))) invalid();
    return static_cast<std::size_t>(stop - start);
  }

 private:
  friend class Cursor;

  static double Particle::* real_member(const std::string& name) {
    if (name == "pt") return &Particle::pt;
    if (name == "eta") return &Particle::eta;
    if (name == "phi") return &Particle::phi;
    if (name == "mass") return &Particle::mass;
    throw py::key_error(name);
  }

  [[noreturn]] static void invalid() {
    throw std::invalid_argument("an array points outside its own buffers");
  }

  py::tuple owners_;
  std::vector<std::pair<Column, double Particle::*>> reals_;
  std::vector<std::pair<Column, int Particle::*>> integers_;
  const std::int64_t *index_ = nullptr, *starts_ = nullptr, *stops_ = nullptr;
  std::int64_t n_rows_, n_places_, n_events_;
};

/// Reads the events of a collection in order. It fetches a few hundred objects at a time, column
/// by column: a loop per event and column would mispredict its short, random length each time.
class Cursor {
 public:
  /// `blank` supplies the coordinates that have no column.
  explicit Cursor(const Collection& collection, Particle blank = {})
      : from_(&collection), blank_(blank) {}

  /// The next event's objects, valid until the next call.
  Particles next() {
    if (event_ == fetched_) fetch();
    const std::size_t n = from_->count(event_++);
    used_ += n;
    return {objects_.data() + used_ - n, n};
  }

  const Particle& only() {
    const Particles objects = next();
    if (objects.size() != 1) throw std::invalid_argument("expected exactly one object per event");
    return objects[0];
  }

 private:
  static constexpr std::size_t batch = 256, usual_most = 4;

  void fetch() {
    std::size_t n = 0;
    for (; fetched_ < from_->n_events_ && n < batch; ++fetched_) {
      const std::size_t count = from_->count(fetched_);
      if (rows_.size() < n + count + usual_most) rows_.resize(batch + count + usual_most);
      std::int64_t place = count && from_->starts_ ? from_->starts_[fetched_] : fetched_;
      for (std::size_t i = 0; i < usual_most; ++i) rows_[n + i] = place++;
      for (std::size_t i = usual_most; i < count; ++i) rows_[n + i] = place++;
      n += count;
    }
    if (from_->index_) {
      for (std::size_t i = 0; i < n; ++i) {
        rows_[i] = from_->index_[rows_[i]];
        if (rows_[i] < 0 || rows_[i] >= from_->n_rows_) Collection::invalid();
      }
    }
    if (objects_.size() < n) objects_.resize(n, blank_);
    for (const auto& [column, member] : from_->reals_)
      column.gather(rows_.data(), n, objects_.data(), member);
    for (const auto& [column, member] : from_->integers_)
      column.gather(rows_.data(), n, objects_.data(), member);
    used_ = 0;
  }

  const Collection* from_;
  Particle blank_;
  std::vector<std::int64_t> rows_;
  std::vector<Particle> objects_;
  std::int64_t event_ = 0, fetched_ = 0;
  std::size_t used_ = 0;
};

}  // namespace hepgrove::bindings
