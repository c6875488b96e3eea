tlc_library(Target SOURCES Target.cpp PUBLIC Support)
add_subdirectory(cpu)
