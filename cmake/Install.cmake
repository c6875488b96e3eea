include(CMakePackageConfigHelpers)
write_basic_package_version_file(tlcConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(TARGETS tlc DESTINATION bin)
install(FILES cmake/tlcConfig.cmake cmake/TlcAddLibrary.cmake ${PROJECT_BINARY_DIR}/tlcConfigVersion.cmake
        DESTINATION share/cmake/tlc)
install(DIRECTORY samples DESTINATION share/tlc)
install(DIRECTORY docs/ DESTINATION share/doc/tlc)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tlc developers")
set(CPACK_PACKAGE_FILE_NAME tlc-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, binutils")
include(CPack)
