tlc_library(Layout
  SOURCES
    Layout.cpp
  PUBLIC Support)
