tlc_library(Syntax
  SOURCES
    ExpressionParser.cpp
    Lexer.cpp
    StatementParser.cpp
    StringParser.cpp
    Tree.cpp
  PUBLIC Support)
