fabricast_layer(calibrate USES scenarios PRIVATE Eigen3::Eigen EXCEPT "^probe/")

# The probe uses nothing else of the project, so that its folder can be copied to a bare GPU node.
# This part of it needs no CUDA, and the tests drive it with a simulated device.
file(GLOB probe_core CONFIGURE_DEPENDS probe/host/*.cpp probe/measure/*.cpp)
add_library(fabricast_probe_core STATIC EXCLUDE_FROM_ALL ${probe_core})
fabricast_warnings(fabricast_probe_core)

option(FABRICAST_PROBE "Build fabricast-probe if the CUDA Toolkit and NCCL are found" ${PROJECT_IS_TOP_LEVEL})
if(NOT FABRICAST_PROBE OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# This also looks in /usr/local/cuda, which is often not on the PATH.
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
endif()
if(NOT (CUDAToolkit_NVCC_EXECUTABLE AND NCCL_INCLUDE_DIR AND NCCL_LIBRARY AND TARGET CUDA::cublas))
  message(STATUS "Skipping fabricast-probe, which needs nvcc 12 or later, cuBLAS and NCCL")
  return()
endif()

# One file has device code. Calling nvcc for it, instead of enabling CMake's CUDA language, lets the
# simulator build where nvcc rejects the host compiler.
set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/probe/gpu/kernels)
if(NOT DEFINED FABRICAST_NVCC_STATUS)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -c ${kernels}.cu
    -o ${CMAKE_CURRENT_BINARY_DIR}/nvcc_check.o RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  set(FABRICAST_NVCC_STATUS ${status} CACHE INTERNAL "Zero if nvcc works with the host's compiler")
endif()
if(NOT FABRICAST_NVCC_STATUS EQUAL 0)
  message(STATUS "Skipping fabricast-probe: nvcc does not work with this system's C++ compiler")
  return()
endif()
add_custom_command(OUTPUT kernels.o DEPENDS ${kernels}.cu ${kernels}.hpp VERBATIM
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -O2 -arch=all-major -Xcompiler=-fPIC
    -c ${kernels}.cu -o kernels.o)

file(GLOB probe_gpu CONFIGURE_DEPENDS probe/gpu/*.cpp)
add_executable(fabricast_probe probe/main.cpp ${probe_gpu} kernels.o)
set_target_properties(fabricast_probe PROPERTIES
  OUTPUT_NAME fabricast-probe INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(fabricast_probe SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(fabricast_probe PRIVATE
  fabricast_probe_core CUDA::cudart_static CUDA::cublas ${NCCL_LIBRARY} Threads::Threads)
fabricast_warnings(fabricast_probe)
