# Many variants in one library: `cmake -B build && cmake --build build && build/main`.
cmake_minimum_required(VERSION 3.22)
project(variants LANGUAGES C)

set(KERNEL_TARGETS "sm_80;sm_90" CACHE STRING "The GPUs to compile for, or cpu")
set(TLC_GIT_URL "" CACHE STRING "Build tlc from this repository, in place of finding it installed")

if(TLC_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tlc GIT_REPOSITORY ${TLC_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tlc)
else()
  find_package(tlc REQUIRED)
endif()

tlc_add_library(kernels CONFIG kernels.yaml TARGETS ${KERNEL_TARGETS})
tlc_add_library(axpy SOURCE ../axpy.tl BINDINGS N=dynamic TARGETS ${KERNEL_TARGETS})

add_executable(main main.c)
target_link_libraries(main PRIVATE kernels axpy)
if(KERNEL_TARGETS STREQUAL "cpu")
  target_compile_definitions(main PRIVATE ON_CPU)
endif()
