tlc_unit_test(Text SOURCES TextTest.cpp LAYERS IR)
