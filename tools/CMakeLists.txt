fabricast_layer(tools USES api PRIVATE CLI11::CLI11 Boost::headers httplib::httplib
  EXCEPT "^(main.cpp|dev/|python/)")
set_source_files_properties(cli/run.cpp PROPERTIES
  COMPILE_DEFINITIONS FABRICAST_VERSION="${PROJECT_VERSION}")

# The page travels in the program, with the chart library of the system or of tools/dev/install-tools.
find_file(FABRICAST_CHART_JS chart.min.js
  PATHS /usr/share/javascript/chart.js ${PROJECT_SOURCE_DIR}/build/checks/node_modules/chart.js/dist)
file(GLOB page CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} page/*.html page/*.css page/*.js)
if(FABRICAST_CHART_JS)
  list(APPEND page ${FABRICAST_CHART_JS})
else()
  message(WARNING "Chart.js 3 was not found, so the page will have tables and no charts; see docs/install.md")
endif()
add_custom_command(OUTPUT page_files.cpp
  COMMAND fabricast_embed ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp page_files ${page}
  DEPENDS fabricast_embed ${page} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
add_library(fabricast_page STATIC page_files.cpp)
set_target_properties(fabricast_page PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(fabricast_page PRIVATE fabricast_base)
target_link_libraries(fabricast_tools PRIVATE fabricast_page)

add_executable(fabricast_cli main.cpp)
set_target_properties(fabricast_cli PROPERTIES OUTPUT_NAME fabricast)
target_link_libraries(fabricast_cli PRIVATE fabricast_tools)
fabricast_warnings(fabricast_cli)

if(FABRICAST_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(dev/bench EXCLUDE_FROM_ALL)
  add_subdirectory(dev/fuzz EXCLUDE_FROM_ALL)
endif()
