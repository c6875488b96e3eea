tlc_library(Isa
  SOURCES
    Amd.cpp
    AmdMatrices.cpp
    Copies.cpp
    Matrices.cpp
    Numbers.cpp
    Pairs.cpp
    Portable.cpp
    Synchronisation.cpp
    Table.cpp
  PUBLIC IR Target)
