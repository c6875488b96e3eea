# Thin mains over the libraries.
add_subdirectory(tlc)
