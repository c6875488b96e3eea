tlc_unit_test(Amd SOURCES AmdTest.cpp LAYERS Isa)
target_compile_definitions(testAmd PRIVATE LAYOUTS="${CMAKE_CURRENT_SOURCE_DIR}/layouts.txt")
