// Loops of the per-event functions over whole collections.
#include <hepgrove/kinematics.hpp>
#include <hepgrove/pairing.hpp>
#include <hepgrove/trilepton.hpp>

#include "bindings.hpp"
#include "buffers.hpp"

using namespace pybind11::literals;

namespace hepgrove::bindings {
namespace {

using Collections = std::vector<const Collection*>;

std::int64_t common_length(const Collections& collections) {
  if (collections.empty()) throw py::value_error("at least one collection is needed");
  for (const Collection* collection : collections)
    if (!collection || collection->n_events() != collections[0]->n_events())
      throw py::value_error("the arrays hold different numbers of events");
  return collections[0]->n_events();
}

// A new array, and a pointer to it that can be used without the GIL.
template <class Value>
struct Output {
  explicit Output(std::int64_t size) : array(size), data(array.mutable_data()) {}
  py::array_t<Value> array;
  Value* data;
};

template <class Visit>
void each_event(std::int64_t n, Visit visit) {
  py::gil_scoped_release released;
  for (std::int64_t event = 0; event < n; ++event) visit(event);
}

template <double (*function)(const Particle&, const Particle&)>
py::array of_two(const Collection& a, const Collection& b) {
  const std::int64_t n = common_length({&a, &b});
  Output<double> out(n);
  each_event(n, [&](auto i) { out.data[i] = function(a.only(i), b.only(i)); });
  return out.array;
}

template <class Value, Value (*function)(Particles)>
py::array of_event(const Collection& objects) {
  Output<Value> out(objects.n_events());
  std::vector<Particle> scratch;
  each_event(objects.n_events(), [&](auto i) { out.data[i] = function(objects.read(i, scratch)); });
  return out.array;
}

py::array system_masses(const Collections& parts) {
  const std::int64_t n = common_length(parts);
  Output<double> out(n);
  std::vector<Particle> system(parts.size());
  each_event(n, [&](auto i) {
    for (std::size_t k = 0; k < parts.size(); ++k) system[k] = parts[k]->only(i);
    out.data[i] = invariant_mass(system);
  });
  return out.array;
}

py::tuple best_pairs(const Collection& collection, double target, bool sfos) {
  const std::int64_t n = collection.n_events();
  Output<std::int64_t> first(n), second(n);
  Output<double> mass(n);
  std::vector<Particle> scratch;
  std::vector<FourMomentum> momenta;
  each_event(n, [&](auto i) {
    const Particles objects = collection.read(i, scratch);
    momenta.clear();
    for (const Particle& object : objects) momenta.emplace_back(object);
    const Pair pair = best_pair(objects, momenta.data(), target, sfos);
    first.data[i] = pair.first;
    second.data[i] = pair.second;
    mass.data[i] = pair.mass;
  });
  return py::make_tuple(first.array, second.array, mass.array);
}

// Returns the offsets, and one record array of all objects. The flavour of an object that has none
// is the position of its collection.
py::tuple merge(const Collections& collections) {
  const std::int64_t n = common_length(collections);
  Output<std::int64_t> offsets(n + 1);
  offsets.data[0] = 0;
  each_event(n, [&](auto i) {
    std::size_t count = 0;
    for (const Collection* collection : collections) count += collection->count(i);
    offsets.data[i + 1] = offsets.data[i] + static_cast<std::int64_t>(count);
  });
  Output<Particle> merged(offsets.data[n]);
  each_event(n, [&](auto i) {
    Particle *const first = merged.data + offsets.data[i], *next = first;
    int source = 0;
    for (const Collection* collection : collections) {
      const std::size_t count = collection->count(i);
      std::fill_n(next, count, Particle{0, 0, 0, 0, 0, source});
      collection->read(i, next, count);
      next += count;
      ++source;
    }
    sort_by_pt(first, next);
  });
  return py::make_tuple(offsets.array, merged.array);
}

// Returns one row per feature, so that each is contiguous.
py::array trilepton_features(const Collection& leptons, const Collection& jets,
                             const Collection& missing, double z_mass) {
  const std::int64_t n = common_length({&leptons, &jets, &missing});
  constexpr auto n_features = static_cast<std::int64_t>(trilepton::feature_names.size());
  Output<float> out(n_features * n);
  std::vector<Particle> lepton_scratch, jet_scratch;
  each_event(n, [&](auto i) {
    const trilepton::Features values = trilepton::features(
        leptons.read(i, lepton_scratch), jets.read(i, jet_scratch), missing.only(i), z_mass);
    for (std::int64_t k = 0; k < n_features; ++k) out.data[k * n + i] = values.data()[k];
  });
  return out.array.reshape({n_features, n});
}

}  // namespace

void bind_kernels(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Particle, pt, eta, phi, mass, charge, flavor);
  using Optional = Collection::Optional;
  using OptionalIndex = std::optional<Index>;
  const auto none = py::none();
  py::class_<Column>(module, "Column")
      .def(py::init<py::array, OptionalIndex, OptionalIndex, OptionalIndex>(), "values"_a,
           "index"_a = none, "starts"_a = none, "stops"_a = none);
  py::class_<Collection>(module, "Collection")
      .def(py::init<Optional, Optional, Optional, Optional, Optional, Optional>(), "pt"_a = none,
           "eta"_a = none, "phi"_a = none, "mass"_a = none, "charge"_a = none, "flavor"_a = none);

  module.def("delta_phi", &of_two<delta_phi>);
  module.def("delta_r", &of_two<delta_r>);
  module.def("transverse_mass", &of_two<transverse_mass>);
  module.def("invariant_mass", &system_masses);
  module.def("min_delta_r", &of_event<double, min_delta_r>);
  module.def("count_sfos", &of_event<int, count_sfos>);
  module.def("best_pair", &best_pairs);
  module.def("merge", &merge);
  module.def("trilepton_features", &trilepton_features);
  module.attr("TRILEPTON_FEATURES") = py::tuple(py::cast(trilepton::feature_names));
  module.attr("Z_MASS") = trilepton::z_mass;
}

}  // namespace hepgrove::bindings
