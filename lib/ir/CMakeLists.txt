tlc_library(IR
  SOURCES
    Buffer.cpp
    Building.cpp
    Expr.cpp
    Ops.cpp
    Parser.cpp
    Printer.cpp
    Program.cpp
    Traverse.cpp
    Verifier.cpp
  PUBLIC Layout Support)
