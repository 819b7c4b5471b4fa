find_package(doctest REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(fabricast_test_support STATIC ${support})
target_link_libraries(fabricast_test_support PUBLIC doctest::doctest fabricast_base)
target_compile_definitions(fabricast_test_support PUBLIC
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_source_files_properties(support/files.cpp PROPERTIES
  COMPILE_DEFINITIONS FABRICAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests' own code is not worth optimising: compiling takes longer than running it.
target_compile_options(fabricast_test_support PUBLIC -O0)
fabricast_warnings(fabricast_test_support)

fabricast_precompile(fabricast_precompiled_tests <doctest/doctest.h>)
target_link_libraries(fabricast_precompiled_tests PRIVATE fabricast_test_support)

foreach(layer base sim topologies collectives scenarios calibrate tools)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(${layer}_tests ${sources})
    target_link_libraries(${layer}_tests PRIVATE fabricast_test_support fabricast_${layer})
    fabricast_warnings(${layer}_tests)
    fabricast_reuse_headers(${layer}_tests fabricast_precompiled_tests)
    add_test(NAME ${layer} COMMAND ${layer}_tests)
  endif()
endforeach()
target_sources(tools_tests PRIVATE compatibility/release_test.cpp)
target_link_libraries(calibrate_tests PRIVATE fabricast_probe_core)
# The probe's use of NCCL runs against stand-ins for NCCL and CUDA, which need neither.
target_sources(calibrate_tests PRIVATE
  ../calibrate/probe/gpu/collectives.cpp ../calibrate/probe/gpu/resources.cpp)
target_include_directories(calibrate_tests SYSTEM PRIVATE calibrate/stand_ins)

set(packaging ${CMAKE_CURRENT_SOURCE_DIR}/packaging)
add_test(NAME documented_commands COMMAND ${packaging}/documented_commands_test.sh
  $<TARGET_FILE:fabricast_cli> ${PROJECT_SOURCE_DIR})
add_test(NAME install COMMAND ${packaging}/install_test.sh
  ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}
  -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
set_tests_properties(documented_commands install PROPERTIES LABELS packaging)

# These are skipped until tools/dev/install-tools has filled build/checks.
set(checks ${PROJECT_SOURCE_DIR}/build/checks)
function(fabricast_front_end_test name needed)
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND sh -c [[test -e "$0" || exit 77 && exec "$@"]] ${needed} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS packaging SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
    "FABRICAST=$<TARGET_FILE:fabricast_cli>;PYTHONPATH=${PROJECT_BINARY_DIR}/python;NODE_PATH=${checks}/node_modules")
endfunction()

fabricast_front_end_test(page ${checks}/node_modules node --test tests/page/page_test.cjs)
fabricast_front_end_test(debian_package /usr/bin/dpkg-shlibdeps
  ${packaging}/debian_package_test.sh ${CMAKE_CPACK_COMMAND} ${PROJECT_BINARY_DIR})
if(FABRICAST_PYTHON)
  foreach(name python serve)
    fabricast_front_end_test(${name} ${Python_EXECUTABLE} ${Python_EXECUTABLE} -B tests/python/${name}_test.py)
  endforeach()
  fabricast_front_end_test(notebook ${checks}/python ${checks}/python/bin/python -B tests/python/notebook_test.py)
  fabricast_front_end_test(wheel ${checks}/python
    ${packaging}/wheel_test.sh ${Python_EXECUTABLE} ${checks}/python ${PROJECT_BINARY_DIR})
endif()
