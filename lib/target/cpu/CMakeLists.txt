llvm_map_components_to_libnames(llvmLibraries core instcombine scalaropts ${LLVM_NATIVE_ARCH}codegen
                                ${LLVM_NATIVE_ARCH}desc ${LLVM_NATIVE_ARCH}info)
tlc_library(Cpu
  SOURCES
    CheckBounds.cpp
    Cpu.cpp
    EmitExpressions.cpp
    EmitStatements.cpp
    LowerCalls.cpp
    LowerGemm.cpp
    LowerTiles.cpp
    Math.cpp
    Numbers.cpp
    Processor.cpp
  PUBLIC IR
  PRIVATE Analysis Isa Target
  LINK tlcLlvmSupport ${llvmLibraries})
