tlc_library(Support
  SOURCES
    Diagnostic.cpp
    DType.cpp
    Files.cpp
    Parallel.cpp
    Process.cpp
    Source.cpp
  LINK tlcLlvmSupport)
find_path(TLC_FMT_INCLUDE fmt/core.h REQUIRED)
target_include_directories(tlcSupport SYSTEM PUBLIC ${TLC_FMT_INCLUDE})
target_sources(tlcSupport PRIVATE Format.cpp)
target_link_libraries(tlcSupport PUBLIC Threads::Threads)
