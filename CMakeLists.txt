cmake_minimum_required(VERSION 3.18...4.0)
project(hepgrove LANGUAGES CXX)

option(HEPGROVE_PYTHON "Build the Python extension, hepgrove._core" OFF)
option(HEPGROVE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion
                    $<$<BOOL:${HEPGROVE_WERROR}>:-Werror>)

find_package(Threads REQUIRED)
add_library(hepgrove STATIC
  cpp/src/canonical.cpp
  cpp/src/forest.cpp
  cpp/src/onnx.cpp
  cpp/src/ranker.cpp
  cpp/src/trilepton.cpp
  cpp/src/walker.cpp)
add_library(hepgrove::hepgrove ALIAS hepgrove)
target_include_directories(hepgrove PUBLIC cpp/include)
target_compile_features(hepgrove PUBLIC cxx_std_17)
# A fused multiply-add would change the last bit of a feature from one build to the next.
target_compile_options(hepgrove PUBLIC -ffp-contract=off PRIVATE -fno-math-errno)
target_link_libraries(hepgrove PUBLIC Threads::Threads)

if(HEPGROVE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS
    cpp/bindings/forest.cpp
    cpp/bindings/kernels.cpp
    cpp/bindings/module.cpp)
  target_link_libraries(_core PRIVATE hepgrove)
endif()
