include(CMakePackageConfigHelpers)

install(TARGETS fabricast_library EXPORT fabricast-targets FILE_SET HEADERS)
if(FABRICAST_PROGRAMS)
  install(TARGETS fabricast_cli)
endif()
if(TARGET fabricast_probe)
  install(TARGETS fabricast_probe COMPONENT probe OPTIONAL)
endif()
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

# The library has no public dependencies, so its exported targets are the whole package file.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fabricast)
install(EXPORT fabricast-targets NAMESPACE fabricast::
  FILE fabricastConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(fabricastConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/fabricastConfigVersion.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fabricast project")
set(CPACK_PACKAGE_DESCRIPTION "Predicts collective times, tokens/s and cost for GPU fabrics.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
# Without the probe, which would make the package depend on CUDA.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} fabricast Unspecified /)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
