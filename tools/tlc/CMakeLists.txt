add_executable(tlc Main.cpp)
add_executable(tlc::tlc ALIAS tlc)
target_link_libraries(tlc PRIVATE tlcDriver)
# One file that starts in a few milliseconds and runs on other machines.
target_link_options(tlc PRIVATE -no-pie -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed)
