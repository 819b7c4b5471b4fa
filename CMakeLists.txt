cmake_minimum_required(VERSION 3.25)
project(fabricast VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Simulator of GPU interconnects, collectives and LLM serving")

option(FABRICAST_PROGRAMS "Build the programs as well as the library" ${PROJECT_IS_TOP_LEVEL})
option(FABRICAST_TESTS "Build the tests, which need the programs" ${PROJECT_IS_TOP_LEVEL})
option(FABRICAST_PYTHON "Build the Python package, which needs the programs, Python and pybind11" OFF)
option(FABRICAST_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Nothing here is a C++ module, so CMake need not scan for them.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Installed files find libraries outside the system's folders, as in a conda environment.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_subdirectory(base)
add_subdirectory(sim)
add_subdirectory(topologies)
add_subdirectory(collectives)
add_subdirectory(scenarios)
add_subdirectory(api)
if(FABRICAST_PROGRAMS)
  add_subdirectory(calibrate)
  add_subdirectory(tools)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(FABRICAST_TESTS AND FABRICAST_PROGRAMS)
  enable_testing()
  add_subdirectory(tests)
endif()
