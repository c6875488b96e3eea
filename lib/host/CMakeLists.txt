set(runtime "#include \"${CMAKE_CURRENT_SOURCE_DIR}/Runtime.h\"\n")
foreach(part Status Common Cpu Cuda Hip)
  file(READ runtime/${part}.inc text)
  string(APPEND runtime "const std::string_view tlc::k${part}Runtime = R\"C(${text})C\";\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runtime/${part}.inc)
endforeach()
file(CONFIGURE OUTPUT Runtime.cpp CONTENT "@runtime@" @ONLY)

tlc_library(Host
  SOURCES
    Dispatch.cpp
    Header.cpp
    HostCompiler.cpp
    HostExpr.cpp
    Launcher.cpp
    Manifest.cpp
    Signature.cpp
    Sources.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/Runtime.cpp
  PUBLIC IR Assembler
  PRIVATE Analysis
  LINK tlcLlvmSupport)
