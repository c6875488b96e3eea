tlc_library(DeviceSource
  SOURCES
    Atomics.cpp
    Calls.cpp
    Casts.cpp
    CudaDialect.cpp
    DeviceSource.cpp
    Expressions.cpp
    Helpers.cpp
    HipDialect.cpp
    InlinePtx.cpp
    Instructions.cpp
    KernelPrinter.cpp
    Names.cpp
    Scalars.cpp
    Usage.cpp
  PUBLIC IR Target
  PRIVATE Isa)
