# The modules that compile-time Python can import are written in it, and carried in the binary.
set(modules "")
foreach(module abc builtins collections copy dataclasses enum functools importlib itertools math numpy operator os
               sys threading tilelang tilelang.external tilelang.language torch triton types typing)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/library/${module}.tl)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(APPEND modules "  if (name == \"${module}\") return R\"python(${text})python\";\n")
endforeach()
configure_file(Library.cpp.in Library.cpp @ONLY)

tlc_library(Elaborate
  SOURCES
    Builder.cpp
    Calls.cpp
    Classes.cpp
    Closure.cpp
    ClusterBuiltins.cpp
    Containers.cpp
    ControlBuiltins.cpp
    Elaborate.cpp
    Expressions.cpp
    Format.cpp
    HardwareBuiltins.cpp
    Imports.cpp
    Interpreter.cpp
    Layouts.cpp
    MemoryBuiltins.cpp
    Methods.cpp
    Module.cpp
    Operators.cpp
    Outline.cpp
    Patterns.cpp
    ProductBuiltins.cpp
    Programs.cpp
    PythonBuiltins.cpp
    ScalarBuiltins.cpp
    Scalars.cpp
    ScheduleBuiltins.cpp
    Staging.cpp
    Statements.cpp
    TensorMemoryBuiltins.cpp
    Tensors.cpp
    ThreadBuiltins.cpp
    TileBuiltins.cpp
    Value.cpp
    rewrites/Accumulations.cpp
    rewrites/DeclaredLoads.cpp
    rewrites/Finish.cpp
    rewrites/LocalAtomics.cpp
    rewrites/LostUpdates.cpp
    rewrites/OwnBarriers.cpp
    rewrites/PairLoads.cpp
    rewrites/Pinning.cpp
    rewrites/RequireTensorMaps.cpp
    rewrites/Spins.cpp
    rewrites/ThreadGuards.cpp
    rewrites/Widening.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/Library.cpp
  PUBLIC IR Target
  PRIVATE Analysis Isa Syntax
  LINK tlcLlvmSupport)
target_include_directories(tlcElaborate PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
