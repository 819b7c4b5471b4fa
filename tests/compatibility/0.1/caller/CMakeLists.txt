cmake_minimum_required(VERSION 3.25)
project(caller LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(fabricast 0.1 REQUIRED)
add_executable(caller main.cpp)
target_link_libraries(caller PRIVATE fabricast::fabricast)
