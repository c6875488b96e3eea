tlc_library(Isa
  SOURCES
    Copies.cpp
    Matrices.cpp
    Numbers.cpp
    Portable.cpp
    Synchronisation.cpp
    Table.cpp
  PUBLIC IR Target)
