// Loops of the per-event functions over whole collections.
#include <hepgrove/dihiggs.hpp>
#include <hepgrove/kinematics.hpp>
#include <hepgrove/pairing.hpp>
#include <hepgrove/stop.hpp>
#include <hepgrove/stransverse.hpp>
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
  Cursor first(a), second(b);
  each_event(n, [&](auto i) { out.data[i] = function(first.only(), second.only()); });
  return out.array;
}

template <class Value, Value (*function)(Particles)>
py::array of_event(const Collection& objects) {
  Output<Value> out(objects.n_events());
  Cursor cursor(objects);
  each_event(objects.n_events(), [&](auto i) { out.data[i] = function(cursor.next()); });
  return out.array;
}

py::array system_masses(const Collections& parts) {
  const std::int64_t n = common_length(parts);
  Output<double> out(n);
  std::vector<Particle> system(parts.size());
  std::vector<Cursor> cursors;
  for (const Collection* part : parts) cursors.emplace_back(*part);
  each_event(n, [&](auto i) {
    for (std::size_t k = 0; k < parts.size(); ++k) system[k] = cursors[k].only();
    out.data[i] = invariant_mass(system);
  });
  return out.array;
}

py::tuple best_pairs(const Collection& collection, double target, bool sfos) {
  const std::int64_t n = collection.n_events();
  Output<std::int64_t> first(n), second(n);
  Output<double> mass(n);
  Cursor cursor(collection);
  std::vector<FourMomentum> momenta;
  each_event(n, [&](auto i) {
    const Particles objects = cursor.next();
    momenta.clear();
    for (const Particle& object : objects) momenta.emplace_back(object);
    const Pair pair = best_pair(objects, momenta.data(), target, sfos);
    first.data[i] = pair.first;
    second.data[i] = pair.second;
    mass.data[i] = pair.mass;
  });
  return py::make_tuple(first.array, second.array, mass.array);
}

// Returns two pairs for each event.
py::array two_pairs(const Collection& objects, std::optional<double> target) {
  Output<Pair> out(2 * objects.n_events());
  Cursor cursor(objects);
  each_event(objects.n_events(), [&](auto) {
    for (const Pair& pair : best_two_pairs(cursor.next(), target)) *out.data++ = pair;
  });
  return out.array;
}

// Returns the rapidity and the azimuth of each event's total momentum.
py::tuple centres(const Collection& objects) {
  Output<double> rapidity(objects.n_events()), azimuth(objects.n_events());
  Cursor cursor(objects);
  each_event(objects.n_events(), [&](auto i) {
    const FourMomentum sum = total(cursor.next());
    rapidity.data[i] = sum.rapidity();
    azimuth.data[i] = sum.particle().phi;
  });
  return py::make_tuple(rapidity.array, azimuth.array);
}

// Returns the offsets, and one record array of all objects. The flavour of an object that has none
// is `first_flavor` plus the position of its collection.
py::tuple merge(const Collections& collections, int first_flavor) {
  const std::int64_t n = common_length(collections);
  Output<std::int64_t> offsets(n + 1);
  offsets.data[0] = 0;
  each_event(n, [&](auto i) {
    std::size_t count = 0;
    for (const Collection* collection : collections) count += collection->count(i);
    offsets.data[i + 1] = offsets.data[i] + static_cast<std::int64_t>(count);
  });
  Output<Particle> merged(offsets.data[n]);
  std::vector<Cursor> cursors;
  for (const Collection* collection : collections)
    cursors.emplace_back(*collection, Particle{0, 0, 0, 0, 0, first_flavor++});
  each_event(n, [&](auto i) {
    Particle *const first = merged.data + offsets.data[i], *last = first;
    for (Cursor& cursor : cursors)
      for (const Particle& object : cursor.next()) *last++ = object;
    sort_by_pt(first, last);
  });
  return py::make_tuple(offsets.array, merged.array);
}

// Returns one value for each of the objects, in order.
py::array nearest_distances(const Collection& objects, const Collection& others) {
  const std::int64_t n = common_length({&objects, &others});
  std::size_t total = 0;
  each_event(n, [&](auto i) { total += objects.count(i); });
  Output<double> out(static_cast<std::int64_t>(total));
  Cursor own(objects), other(others);
  each_event(n, [&](auto) {
    const Particles around = other.next();
    for (const Particle& object : own.next()) *out.data++ = nearest_delta_r(object, around);
  });
  return out.array;
}

py::array mt2_values(const Collection& a, const Collection& b, const Collection& missing,
                     double invisible_mass) {
  const std::int64_t n = common_length({&a, &b, &missing});
  Output<double> out(n);
  Cursor first(a), second(b), met(missing);
  each_event(n, [&](auto i) {
    out.data[i] = mt2(first.only(), second.only(), met.only(), invisible_mass);
  });
  return out.array;
}

py::array mt2w_values(const Collection& leptons, const Collection& b_jets,
                      const Collection& light_jets, const Collection& missing, double mass_of_w) {
  const std::int64_t n = common_length({&leptons, &b_jets, &light_jets, &missing});
  Output<double> out(n);
  Cursor lepton(leptons), b(b_jets), light(light_jets), met(missing);
  each_event(n, [&](auto i) {
    out.data[i] = mt2w(lepton.only(), b.next(), light.next(), met.only(), mass_of_w);
  });
  return out.array;
}

// Returns one row per feature, so that each is contiguous.
template <class Next>
py::array feature_rows(std::int64_t n, Next next) {
  constexpr auto n_features = static_cast<std::int64_t>(std::tuple_size_v<decltype(next())>);
  Output<float> out(n_features * n);
  each_event(n, [&](auto i) {
    const auto values = next();
    for (std::int64_t k = 0; k < n_features; ++k) out.data[k * n + i] = values.data()[k];
  });
  return out.array.reshape({n_features, n});
}

template <auto features>
py::array trilepton_features(const Collection& leptons, const Collection& jets,
                             const Collection& missing, double z_mass) {
  Cursor lepton(leptons), jet(jets), met(missing);
  return feature_rows(common_length({&leptons, &jets, &missing}),
                      [&] { return features(lepton.next(), jet.next(), met.only(), z_mass); });
}

py::array stop_features(const Collection& leptons, const Collection& b_jets,
                        const Collection& light_jets, const Collection& missing) {
  Cursor lepton(leptons), b(b_jets), light(light_jets), met(missing);
  return feature_rows(common_length({&leptons, &b_jets, &light_jets, &missing}), [&] {
    return stop::features(lepton.only(), b.next(), light.next(), met.only());
  });
}

py::array dihiggs_features(const Collection& b_jets, const Collection& light_jets,
                           const Collection& missing, std::optional<double> mass) {
  Cursor b(b_jets), light(light_jets), met(missing);
  return feature_rows(common_length({&b_jets, &light_jets, &missing}),
                      [&] { return dihiggs::features(b.next(), light.next(), met.only(), mass); });
}

}  // namespace

void bind_kernels(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Particle, pt, eta, phi, mass, charge, flavor);
  PYBIND11_NUMPY_DTYPE(Pair, first, second, mass);
  using Places = std::optional<Index>;
  py::class_<Collection>(module, "Collection")
      .def(py::init<const std::map<std::string, py::array>&, Places, Places, Places>(), "columns"_a,
           "index"_a = py::none(), "starts"_a = py::none(), "stops"_a = py::none());

  module.def("delta_phi", &of_two<delta_phi>);
  module.def("delta_r", &of_two<delta_r>);
  module.def("transverse_mass", &of_two<transverse_mass>);
  module.def("invariant_mass", &system_masses);
  module.def("min_delta_r", &of_event<double, min_delta_r>);
  module.def("count_sfos", &of_event<int, count_sfos>);
  module.def("best_pair", &best_pairs);
  module.def("best_two_pairs", &two_pairs);
  module.def("centres", &centres);
  module.def("dihiggs_features", &dihiggs_features);
  module.attr("DIHIGGS_FEATURES") = py::tuple(py::cast(dihiggs::feature_names));
  module.attr("DIHIGGS_EVENT_LEVEL") = dihiggs::n_event_level;
  module.attr("HIGGS_MASS") = dihiggs::higgs_mass;
  module.def("merge", &merge);
  module.def("nearest_delta_r", &nearest_distances);
  module.def("mt2", &mt2_values);
  module.def("mt2w", &mt2w_values);
  module.def("stop_features", &stop_features);
  module.def("trilepton_features", &trilepton_features<trilepton::features>);
  module.def("trilepton_extended", &trilepton_features<trilepton::extended_features>);
  module.attr("TRILEPTON_EXTENDED") = py::tuple(py::cast(trilepton::extended_names));
  module.attr("STOP_FEATURES") = py::tuple(py::cast(stop::feature_names));
  module.attr("W_MASS") = w_mass;
  module.attr("TRILEPTON_FEATURES") = py::tuple(py::cast(trilepton::feature_names));
  module.attr("Z_MASS") = trilepton::z_mass;
}

}  // namespace hepgrove::bindings
