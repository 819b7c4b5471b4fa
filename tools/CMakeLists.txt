fabricast_layer(tools USES api PRIVATE CLI11::CLI11 Boost::headers EXCEPT "^(main.cpp|dev/)")
set_source_files_properties(cli/run.cpp PROPERTIES
  COMPILE_DEFINITIONS FABRICAST_VERSION="${PROJECT_VERSION}")

add_executable(fabricast_cli main.cpp)
set_target_properties(fabricast_cli PROPERTIES OUTPUT_NAME fabricast)
target_link_libraries(fabricast_cli PRIVATE fabricast_tools)
fabricast_warnings(fabricast_cli)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(dev/bench EXCLUDE_FROM_ALL)
  add_subdirectory(dev/fuzz EXCLUDE_FROM_ALL)
endif()
