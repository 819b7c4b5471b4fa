function(fabricast_warnings target)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wold-style-cast
    -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
    # Designated initialisers leave members to their defaults on purpose.
    -Wno-missing-field-initializers
    # GCC 12 reports overlaps that do not exist in std::string concatenation (GCC bug 105329).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    # From GCC 13, any reference returned by a function that took a temporary is said to dangle.
    $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,13>>:-Wno-dangling-reference>
    $<$<BOOL:${FABRICAST_WARNINGS_AS_ERRORS}>:-Werror>>)
endfunction()

# Compiles the common headers, and any others given, once for all who reuse them. Only GCC takes
# such headers when the flags differ a little.
function(fabricast_precompile target)
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  fabricast_warnings(${target})
  target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp ${ARGN})
endfunction()

function(fabricast_reuse_headers target precompiled)
  # The types in those headers keep the visibility that they were compiled with.
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    # As the headers were compiled; a program would otherwise get -fPIE.
    target_compile_options(${target} PRIVATE -fPIC)
    target_precompile_headers(${target} REUSE_FROM ${precompiled})
  endif()
endfunction()

fabricast_precompile(fabricast_precompiled)

# Code that reads files and presents results, where optimising costs more time than it saves.
set(fabricast_cold_code
  "^(api|tools|calibrate/(calibration|logs|measurements)|scenarios/studies|topologies/(import|spec))/|^base/toml|^topologies/catalog/catalog")
set(fabricast_cold_options -O1)
# -O2 implies these, and from GCC 13 a precompiled header is refused if their settings differ.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13
    AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND fabricast_cold_options -munroll-only-small-loops -mvzeroupper)
endif()

# One static library from every .cpp below the current folder, so that adding code is adding a file.
# USES names the layers below, PRIVATE the libraries kept out of headers, EXCEPT a path pattern.
function(fabricast_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCEPT" "USES;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.hpp)
  if(layer_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${layer_EXCEPT}")
  endif()
  add_library(fabricast_${name} STATIC ${sources})
  # Hidden symbols stay out of the public library, and can be inlined in position-independent code.
  set_target_properties(fabricast_${name} PROPERTIES
    LINKER_LANGUAGE CXX POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_include_directories(fabricast_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  list(TRANSFORM layer_USES PREPEND fabricast_)
  target_link_libraries(fabricast_${name} PUBLIC ${layer_USES} fmt::fmt PRIVATE ${layer_PRIVATE})
  fabricast_warnings(fabricast_${name})
  fabricast_reuse_headers(fabricast_${name} fabricast_precompiled)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
    if(path MATCHES "${fabricast_cold_code}")
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:Release>:${fabricast_cold_options}>")
    endif()
  endforeach()
endfunction()
