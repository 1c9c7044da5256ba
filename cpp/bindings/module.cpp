#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "hepgrove's C++ core. Private: use hepgrove.Forest and hepgrove.kernels.";
  hepgrove::bindings::bind_forest(module);
  hepgrove::bindings::bind_kernels(module);
}
