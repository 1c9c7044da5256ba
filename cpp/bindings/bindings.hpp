#pragma once

#include <pybind11/pybind11.h>

namespace hepgrove::bindings {

void bind_forest(pybind11::module_& module);
void bind_kernels(pybind11::module_& module);

}  // namespace hepgrove::bindings
