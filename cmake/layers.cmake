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
endfunction()
