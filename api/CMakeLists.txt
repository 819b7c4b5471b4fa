# A shared library that exports only the public header, so that its users need none of our
# dependencies' headers and cannot come to rely on the layers inside.
add_library(fabricast_library SHARED fabricast.cpp)
add_library(fabricast::fabricast ALIAS fabricast_library)
set_target_properties(fabricast_library PROPERTIES
  OUTPUT_NAME fabricast
  EXPORT_NAME fabricast
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_sources(fabricast_library PUBLIC FILE_SET HEADERS
  BASE_DIRS ${PROJECT_SOURCE_DIR}/include
  FILES ${PROJECT_SOURCE_DIR}/include/fabricast/fabricast.hpp)
target_compile_features(fabricast_library PUBLIC cxx_std_17)
target_link_libraries(fabricast_library PRIVATE fabricast_scenarios)
fabricast_warnings(fabricast_library)
