# Lowest layer first: each links only to those above it in this list.
add_subdirectory(support)
add_subdirectory(layout)
add_subdirectory(ir)
add_subdirectory(target)
add_subdirectory(isa)
add_subdirectory(analysis)
add_subdirectory(target/source)
