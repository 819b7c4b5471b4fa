fabricast_layer(base PRIVATE Threads::Threads toml11::toml11 nlohmann_json::nlohmann_json)

# Catalogs, presets and shipped scenarios travel inside the binary, so that it works anywhere.
file(GLOB_RECURSE data CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/topologies/*.toml
  ${PROJECT_SOURCE_DIR}/collectives/*.toml
  ${PROJECT_SOURCE_DIR}/calibrate/*.toml
  ${PROJECT_SOURCE_DIR}/scenarios/*.toml
  ${PROJECT_SOURCE_DIR}/tools/*.css)
list(JOIN data "|" joined)
list(TRANSFORM data PREPEND ${PROJECT_SOURCE_DIR}/)
set(table ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
add_custom_command(OUTPUT ${table} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFILES=${joined} -DOUTPUT=${table}
    -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${data} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
target_sources(fabricast_base PRIVATE ${table})
set_source_files_properties(${table} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
