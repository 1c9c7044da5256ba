#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <hepgrove/forest.hpp>

#include "bindings.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace hepgrove::bindings {
namespace {

using Nodes = py::array_t<Node, py::array::c_style>;
using Rows = py::array_t<float, py::array::c_style>;

Forest make_forest(std::vector<std::string> feature_names,
                   const std::vector<std::pair<Nodes, std::size_t>>& trees, std::vector<float> base,
                   std::size_t n_outputs, Link link, Task task, std::vector<double> matrix,
                   std::optional<std::array<float, 2>> missing_range,
                   std::optional<float> nan_score) {
  ForestSpec spec{std::move(feature_names),
                  {},
                  std::move(base),
                  n_outputs,
                  link,
                  task,
                  std::move(matrix),
                  missing_range,
                  nan_score};
  for (const auto& [nodes, sum] : trees)
    spec.trees.push_back({{nodes.data(), nodes.data() + nodes.size()}, sum});
  py::gil_scoped_release released;
  return Forest(std::move(spec));
}

template <auto member>
auto part(const Forest& forest) {
  return forest.spec().*member;
}

py::list trees_of(const Forest& forest) {
  py::list trees;
  for (const Tree& tree : forest.spec().trees)
    trees.append(
        py::make_tuple(Nodes(py::ssize_t_cast(tree.nodes.size()), tree.nodes.data()), tree.sum));
  return trees;
}

// None unless the arguments can be used as they are. Python then converts them, or explains.
py::object score(const Forest& forest, py::handle given, bool linked, int threads) {
  const bool is_plain_array = Py_TYPE(given.ptr()) == py::detail::npy_api::get().PyArray_Type_;
  if (threads < 1 || !is_plain_array || !Rows::check_(given)) return py::none();
  const auto rows = py::reinterpret_borrow<Rows>(given);
  if (rows.ndim() != 2 || static_cast<std::size_t>(rows.shape(1)) != forest.n_features())
    return py::none();
  const auto n = static_cast<std::size_t>(rows.shape(0));
  Rows out = forest.n_outputs() == 1 ? Rows(rows.shape(0)) : Rows({n, forest.n_outputs()});
  const float* from = rows.data();
  float* to = out.mutable_data();
  {
    py::gil_scoped_release released;
    const auto most = static_cast<unsigned>(threads);
    linked ? forest.predict(from, n, to, most) : forest.margin(from, n, to, most);
  }
  return out;
}

}  // namespace

void bind_forest(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Node, feature, value, left, right, missing_left);
  module.attr("NODE") = py::dtype::of<Node>();
  py::register_exception<ModelError>(module, "ModelError", PyExc_ValueError);

  py::enum_<Link>(module, "Link")
      .value("identity", Link::identity)
      .value("sigmoid", Link::sigmoid)
      .value("softmax", Link::softmax)
      .value("tanh", Link::tanh)
      .value("exp", Link::exp);
  py::enum_<Task>(module, "Task")
      .value("probability", Task::probability)
      .value("discriminant", Task::discriminant)
      .value("regression", Task::regression);
  module.attr("MAX_FEATURES") = limits::features;
  module.attr("MAX_OUTPUTS") = limits::outputs;
  module.attr("MAX_NODES") = limits::nodes;
  module.attr("MAX_TREES") = limits::trees;

  py::class_<Forest>(module, "Forest")
      .def(py::init(&make_forest), "feature_names"_a, "trees"_a, "base"_a, "n_outputs"_a, "link"_a,
           "task"_a = Task::probability, "matrix"_a = std::vector<double>(),
           "missing_range"_a = py::none(), "nan_score"_a = py::none())
      .def_static("from_onnx", &Forest::from_onnx, "data"_a)
      .def_property_readonly("feature_names", &Forest::feature_names)
      .def_property_readonly("n_outputs", &Forest::n_outputs)
      .def_property_readonly("base", &part<&ForestSpec::base>)
      .def_property_readonly("link", &part<&ForestSpec::link>)
      .def_property_readonly("task", &part<&ForestSpec::task>)
      .def_property_readonly("matrix", &part<&ForestSpec::matrix>)
      .def_property_readonly("missing_range", &part<&ForestSpec::missing_range>)
      .def_property_readonly("nan_score", &part<&ForestSpec::nan_score>)
      .def("trees", &trees_of)
      .def("score", &score);
}

}  // namespace hepgrove::bindings
