find_package(doctest REQUIRED)
add_library(tlcTestMain STATIC unit/Main.cpp)
target_link_libraries(tlcTestMain PUBLIC doctest::doctest tlcOptions)

# Each folder of `unit` tests one layer.
file(GLOB unit_lists CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(list_file ${unit_lists})
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

# File tests, which LLVM's lit runs. Each folder is one test of CTest.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(TLC_LIT NAMES lit lit.py HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_TOOLS_BINARY_DIR}/../build/utils/lit REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
file(GLOB file_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.tl */*.tlir */*.test)
list(TRANSFORM file_tests REPLACE "/.*" "")
list(REMOVE_DUPLICATES file_tests)
list(REMOVE_ITEM file_tests device)
foreach(folder ${file_tests})
  add_test(NAME lit.${folder} COMMAND Python3::Interpreter ${TLC_LIT} -v ${CMAKE_CURRENT_BINARY_DIR}/${folder})
endforeach()

add_test(NAME device COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tools/device-tests --tlc $<TARGET_FILE:tlc>)
set_tests_properties(device PROPERTIES SKIP_RETURN_CODE 77)
