"""Builds the C++ core with CMake. The project's metadata is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pybind11
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    """Runs CMake in a fresh folder, since a kept one would point at a past build's tools."""

    def build_extension(self, ext: Extension) -> None:
        destination = Path(self.get_ext_fullpath(ext.name)).resolve().parent
        # The headers, libraries and trigger program go into the package too.
        source = Path(__file__).resolve().parent
        package = source / "python" / "hepgrove" if self.editable_mode else destination
        options = [
            "-GNinja",
            "-DHEPGROVE_PYTHON=ON",
            f"-DHEPGROVE_PACKAGE_DIR={destination}",
            f"-DCMAKE_INSTALL_PREFIX={package / '_native'}",
            "-DCMAKE_INSTALL_LIBDIR=lib",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        with tempfile.TemporaryDirectory() as build:
            subprocess.run(["cmake", "-S", source, "-B", build, *options], check=True)
            subprocess.run(["cmake", "--build", build, "--target", "install"], check=True)


setup(
    packages=[*find_packages("python", exclude=["hepgrove.processors"]), "hepgrove.processors"],
    package_dir={"": "python", "hepgrove.processors": "processors"},
    ext_modules=[Extension("hepgrove._core", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
)
