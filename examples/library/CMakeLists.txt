cmake_minimum_required(VERSION 3.25)
project(compare_two_fabrics LANGUAGES CXX)

set(FABRICAST_SOURCE "" CACHE STRING "A git URL or a clone to build from; empty uses an installed one")
if(FABRICAST_SOURCE)
  include(FetchContent)
  FetchContent_Declare(fabricast GIT_REPOSITORY ${FABRICAST_SOURCE} GIT_TAG main)
  FetchContent_MakeAvailable(fabricast)
else()
  find_package(fabricast 0.1 REQUIRED)
endif()

add_executable(compare_two_fabrics main.cpp)
target_link_libraries(compare_two_fabrics PRIVATE fabricast::fabricast)
