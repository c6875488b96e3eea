# Debian and Ubuntu keep each release of LLVM in a folder of its own. The newest that is supported comes first.
set(llvm_folders 22 21 20 19 18)
list(TRANSFORM llvm_folders PREPEND /usr/lib/llvm-)
find_package(LLVM REQUIRED CONFIG HINTS ${llvm_folders})
if(LLVM_VERSION_MAJOR LESS 18)
  message(FATAL_ERROR "tlc needs LLVM 18 or later, and found ${LLVM_PACKAGE_VERSION}: set LLVM_DIR")
endif()
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)

# LLVM's support library serves for files, processes, hashing and JSON. It is linked statically: the shared one takes
# longer to load than a small kernel takes to compile.
add_library(tlcLlvmSupport INTERFACE)
target_include_directories(tlcLlvmSupport SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tlcLlvmSupport INTERFACE LLVMSupport)

# With these static too, tlc needs only the C library on the machine that it is copied to.
find_library(TLC_ZLIB_ARCHIVE libz.a REQUIRED)
find_library(TLC_ZSTD_ARCHIVE libzstd.a REQUIRED)
find_library(TLC_YAML_ARCHIVE libyaml-cpp.a REQUIRED)
get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
list(TRANSFORM support_libraries REPLACE "^ZLIB::.*" ${TLC_ZLIB_ARCHIVE})
list(TRANSFORM support_libraries REPLACE "^zstd::.*" ${TLC_ZSTD_ARCHIVE})
list(FILTER support_libraries EXCLUDE REGEX "libz3")
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")

add_library(tlcYaml INTERFACE)
target_link_libraries(tlcYaml INTERFACE ${TLC_YAML_ARCHIVE})

# spdlog's own header-only target would link the shared fmt.
add_library(tlcSpdlog INTERFACE)
target_include_directories(tlcSpdlog SYSTEM INTERFACE $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tlcSpdlog INTERFACE SPDLOG_FMT_EXTERNAL)
