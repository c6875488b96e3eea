tlc_unit_test(Cpu SOURCES NumbersTest.cpp LAYERS Cpu LINK tlcLlvmSupport ${CMAKE_DL_LIBS})
target_compile_definitions(testCpu PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
