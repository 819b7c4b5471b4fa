cmake_minimum_required(VERSION 3.25)
project(fabricast VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Simulator of GPU interconnects, collectives and LLM serving")

option(FABRICAST_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FABRICAST_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_subdirectory(base)
add_subdirectory(sim)
add_subdirectory(topologies)
add_subdirectory(collectives)
add_subdirectory(scenarios)
add_subdirectory(calibrate)
add_subdirectory(tools)

if(FABRICAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
