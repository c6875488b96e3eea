file(READ page.html TLC_REPORT_PAGE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
configure_file(Page.cpp.in Page.cpp @ONLY)

tlc_library(Report
  SOURCES Describe.cpp Json.cpp NarrowAccesses.cpp Occupancy.cpp Schedule.cpp Text.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/Page.cpp
  PUBLIC Exec
  PRIVATE Analysis DeviceSource
  LINK tlcLlvmSupport)
