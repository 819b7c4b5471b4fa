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
target_link_libraries(fabricast_library PRIVATE fabricast_api)
fabricast_warnings(fabricast_library)

if(NOT FABRICAST_PROGRAMS)
  # The library alone needs nothing of calibrate/.
  fabricast_layer(api USES scenarios
    EXCEPT "^(fabricast|scores|commands/(calibrate|fit|import|inspect|validate))[.]")
  return()
endif()
fabricast_layer(api USES calibrate EXCEPT "^fabricast.cpp")

# commands/NAME.cpp defines NAME_command(), which makes it known to every front end.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands commands/*.cpp)
list(TRANSFORM commands REPLACE "\\.cpp$" "_command()")
list(JOIN commands ", " calls)
list(TRANSFORM commands REPLACE "(.+)" "Command \\1")
file(CONFIGURE OUTPUT all_commands.cpp CONTENT [[
#include "api/command.hpp"

namespace fabricast {
@commands@;
std::vector<Command> all_commands() { return {@calls@}; }
}  // namespace fabricast
]] @ONLY)
target_sources(fabricast_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/all_commands.cpp)
