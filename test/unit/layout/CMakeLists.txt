tlc_unit_test(Layout SOURCES AlgebraTest.cpp LAYERS Layout)
