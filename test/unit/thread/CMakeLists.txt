tlc_unit_test(Thread SOURCES RandomKernelTest.cpp LAYERS Passes Exec Isa)
