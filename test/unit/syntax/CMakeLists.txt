tlc_unit_test(Syntax SOURCES ParserTest.cpp LAYERS Syntax)
