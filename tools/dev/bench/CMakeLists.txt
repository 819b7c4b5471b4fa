# Built only when asked for by name, and only where their libraries are installed.
add_library(fabricast_bench_support STATIC process.cpp workloads.cpp)
target_link_libraries(fabricast_bench_support PUBLIC fabricast_tools)
target_compile_definitions(fabricast_bench_support PUBLIC
  FABRICAST_PROGRAM="$<TARGET_FILE:fabricast_cli>"
  FABRICAST_SCRATCH_DIR="${CMAKE_CURRENT_BINARY_DIR}")
fabricast_warnings(fabricast_bench_support)

function(fabricast_bench_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;LINKS")
  add_executable(${name} ${program_SOURCES})
  target_link_libraries(${name} PRIVATE fabricast_bench_support ${program_LINKS})
  add_dependencies(${name} fabricast_cli)
  fabricast_warnings(${name})
endfunction()

find_package(benchmark QUIET)
if(benchmark_FOUND)
  # Growth comes first: a child's peak memory is never less than its parent's at the fork.
  fabricast_bench_program(fabricast-bench
    SOURCES growth_benchmarks.cpp library_benchmarks.cpp LINKS benchmark::benchmark_main)
endif()

find_library(SIMGRID_LIBRARY simgrid)
find_path(SIMGRID_INCLUDE_DIR simgrid/s4u.hpp)
if(SIMGRID_LIBRARY AND SIMGRID_INCLUDE_DIR)
  fabricast_bench_program(simgrid-replay SOURCES simgrid/simgrid_replay.cpp LINKS ${SIMGRID_LIBRARY})
  target_include_directories(simgrid-replay SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
  fabricast_bench_program(simgrid-compare SOURCES simgrid/compare.cpp)
  target_compile_definitions(simgrid-compare PRIVATE SIMGRID_PROGRAM="$<TARGET_FILE:simgrid-replay>")
  add_dependencies(simgrid-compare simgrid-replay)
endif()
