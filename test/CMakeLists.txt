find_package(doctest REQUIRED)
add_library(tlcTestMain STATIC unit/Main.cpp)
target_link_libraries(tlcTestMain PUBLIC doctest::doctest tlcOptions)

# Each folder of `unit` tests one layer.
file(GLOB unit_lists CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(list_file ${unit_lists})
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
