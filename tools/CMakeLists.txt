fabricast_layer(tools USES calibrate PRIVATE CLI11::CLI11 EXCEPT "^(main.cpp|dev/)")
set_source_files_properties(cli/run.cpp PROPERTIES
  COMPILE_DEFINITIONS FABRICAST_VERSION="${PROJECT_VERSION}")

# commands/NAME_command.cpp defines NAME_command(), and that is all it takes to add a command.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands
  commands/*_command.cpp)
list(TRANSFORM commands REPLACE "\\.cpp$" "()")
list(JOIN commands ", " calls)
list(TRANSFORM commands REPLACE "(.+)" "Command \\1")
file(CONFIGURE OUTPUT all_commands.cpp CONTENT [[
#include "tools/cli/command.hpp"

namespace fabricast {
@commands@;
std::vector<Command> all_commands() { return {@calls@}; }
}  // namespace fabricast
]] @ONLY)
target_sources(fabricast_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/all_commands.cpp)

add_executable(fabricast_cli main.cpp)
set_target_properties(fabricast_cli PROPERTIES OUTPUT_NAME fabricast)
target_link_libraries(fabricast_cli PRIVATE fabricast_tools)
fabricast_warnings(fabricast_cli)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(dev/bench EXCLUDE_FROM_ALL)
  add_subdirectory(dev/fuzz EXCLUDE_FROM_ALL)
endif()
