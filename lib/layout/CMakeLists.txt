tlc_library(Layout
  SOURCES
    Algebra.cpp
    FreeLayout.cpp
    Layout.cpp
  PUBLIC Support)
