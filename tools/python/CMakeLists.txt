# The package is put together in build/python, from where it can be imported.
set(package ${PROJECT_BINARY_DIR}/python/fabricast)
Python_add_library(fabricast_core MODULE WITH_SOABI module.cpp)
set_target_properties(fabricast_core PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fabricast_core PRIVATE fabricast_tools pybind11::headers)
target_compile_definitions(fabricast_core PRIVATE FABRICAST_VERSION="${PROJECT_VERSION}")
target_compile_options(fabricast_core PRIVATE $<$<CONFIG:Release>:-O1>)
fabricast_warnings(fabricast_core)

file(GLOB sources CONFIGURE_DEPENDS fabricast/*.py fabricast/*.pyi fabricast/py.typed)
add_custom_command(OUTPUT ${package}/__init__.pyi
  COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${package}
  COMMAND ${Python_EXECUTABLE} -B -m fabricast._stub
  DEPENDS fabricast_core ${sources} WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/python VERBATIM)
add_custom_target(fabricast_python ALL DEPENDS ${package}/__init__.pyi)

if(SKBUILD)
  install(TARGETS fabricast_core DESTINATION fabricast)
  install(FILES ${sources} ${package}/__init__.pyi DESTINATION fabricast)
  install(TARGETS fabricast_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
