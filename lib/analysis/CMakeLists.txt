tlc_library(Analysis
  SOURCES
    Conditions.cpp
    Digits.cpp
    Effects.cpp
    Facts.cpp
    Knowledge.cpp
    Simplifier.cpp
    SimplifyBlock.cpp
    Sum.cpp
  PUBLIC IR
  PRIVATE Isa)
