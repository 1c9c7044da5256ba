cmake_minimum_required(VERSION 3.18...4.0)
file(STRINGS python/hepgrove/_version.py version REGEX "^VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(hepgrove VERSION ${version} LANGUAGES CXX)

option(HEPGROVE_PYTHON "Build the Python extension, hepgrove._core" OFF)
option(HEPGROVE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion
                    $<$<BOOL:${HEPGROVE_WERROR}>:-Werror>)

add_library(hepgrove_objects OBJECT
  cpp/src/canonical.cpp
  cpp/src/dihiggs.cpp
  cpp/src/forest.cpp
  cpp/src/onnx.cpp
  cpp/src/pairing.cpp
  cpp/src/ranker.cpp
  cpp/src/stop.cpp
  cpp/src/stransverse.cpp
  cpp/src/stumps.cpp
  cpp/src/trilepton.cpp
  cpp/src/trilepton_extended.cpp
  cpp/src/walker.cpp)
target_include_directories(hepgrove_objects PRIVATE cpp/include)
# Fast-math, which a user's flags may bring, or a fused multiply-add would change scores.
target_compile_options(hepgrove_objects PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno)

# Programs link the static library, and so need nothing at run time. ROOT's interpreter loads
# the shared one.
add_library(hepgrove STATIC $<TARGET_OBJECTS:hepgrove_objects>)
add_library(hepgrove_shared SHARED $<TARGET_OBJECTS:hepgrove_objects>)
add_library(hepgrove::hepgrove ALIAS hepgrove)
set_target_properties(hepgrove_shared PROPERTIES EXPORT_NAME shared)
foreach(library hepgrove hepgrove_shared)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${library} PUBLIC cxx_std_17)
  target_compile_options(${library} PUBLIC -ffp-contract=off)
  target_link_libraries(${library} PUBLIC Threads::Threads)
endforeach()

add_executable(hepgrove-trigger cpp/trigger/main.cpp)
target_link_libraries(hepgrove-trigger PRIVATE hepgrove)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hepgrove)
write_basic_package_version_file(hepgroveConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS hepgrove hepgrove_shared EXPORT hepgroveTargets)
install(TARGETS hepgrove-trigger)
install(DIRECTORY cpp/include/ TYPE INCLUDE)
install(EXPORT hepgroveTargets NAMESPACE hepgrove:: DESTINATION ${config_dir})
install(FILES cpp/hepgroveConfig.cmake ${PROJECT_BINARY_DIR}/hepgroveConfigVersion.cmake
        DESTINATION ${config_dir})

if(HEPGROVE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS
    cpp/bindings/forest.cpp
    cpp/bindings/kernels.cpp
    cpp/bindings/module.cpp)
  target_link_libraries(_core PRIVATE hepgrove)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${HEPGROVE_PACKAGE_DIR}")
endif()
