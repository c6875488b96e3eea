tlc_library(IR
  SOURCES
    Buffer.cpp
    Expr.cpp
    Ops.cpp
    Program.cpp
    Traverse.cpp
  PUBLIC Layout Support)
