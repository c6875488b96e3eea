tlc_unit_test(Exec SOURCES ExecTest.cpp LAYERS Exec Isa)
