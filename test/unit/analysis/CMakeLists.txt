tlc_unit_test(Analysis SOURCES ArithmeticTest.cpp LAYERS Analysis)
