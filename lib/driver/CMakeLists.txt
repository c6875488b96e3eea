tlc_library(Driver
  SOURCES
    Build.cpp
    Cache.cpp
    Compilation.cpp
    Condition.cpp
    Config.cpp
    Device.cpp
    Driver.cpp
    Executable.cpp
    Execute.cpp
    JsonMessage.cpp
    Log.cpp
    Options.cpp
    Outputs.cpp
    Request.cpp
    Session.cpp
    Tune.cpp
  PRIVATE Report Host Cpu Exec Passes Elaborate DeviceSource Isa
  LINK tlcLlvmSupport tlcYaml tlcSpdlog CLI11::CLI11 ${CMAKE_DL_LIBS})
set_source_files_properties(Options.cpp PROPERTIES COMPILE_DEFINITIONS TLC_VERSION="${PROJECT_VERSION}")
