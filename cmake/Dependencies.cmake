find_package(LLVM REQUIRED CONFIG)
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
