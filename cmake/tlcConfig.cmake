# find_package(tlc) gives the program, as tlc::tlc, and the function tlc_add_library. This file is installed in
# share/cmake/tlc, so the package may be moved.
if(NOT TARGET tlc::tlc)
  get_filename_component(TLC_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/tlc" ABSOLUTE)
  add_executable(tlc::tlc IMPORTED GLOBAL)
  set_target_properties(tlc::tlc PROPERTIES IMPORTED_LOCATION "${TLC_EXECUTABLE}")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/TlcAddLibrary.cmake")
