# Catalogs, presets and shipped scenarios travel inside the binary, so that it works anywhere.
# fabricast_base is that data, with the code of base/ that reads it.
file(GLOB_RECURSE data CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/topologies/*.toml
  ${PROJECT_SOURCE_DIR}/collectives/*.toml
  ${PROJECT_SOURCE_DIR}/calibrate/*.toml
  ${PROJECT_SOURCE_DIR}/scenarios/*.toml
  ${PROJECT_SOURCE_DIR}/tools/report/*.css)
list(TRANSFORM data PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE data_paths)

add_executable(fabricast_embed ${CMAKE_CURRENT_LIST_DIR}/embed.cpp)
set_target_properties(fabricast_embed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(fabricast_embed PRIVATE fabricast_formats)
fabricast_warnings(fabricast_embed)

set(table ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
add_custom_command(OUTPUT ${table} COMMAND fabricast_embed ${table} embedded_files ${data}
  DEPENDS fabricast_embed ${data_paths} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_library(fabricast_base STATIC ${table})
set_target_properties(fabricast_base PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fabricast_base PUBLIC fabricast_formats)
