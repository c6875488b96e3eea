# tlc_add_library(NAME [STATIC | SHARED]
#                 SOURCE file.tl [ENTRY name] [FUNCTION name] [BINDINGS N=1...] | CONFIG kernels.yaml
#                 [TARGETS sm_90...] [IMPORT_PATHS folders...] [OPTIONS flags...])
#
# Adds a library of launchers. What links to it can include "NAME.h".
function(tlc_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED" "SOURCE;CONFIG;ENTRY;FUNCTION"
                        "BINDINGS;TARGETS;IMPORT_PATHS;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR (arg_SOURCE AND arg_CONFIG) OR NOT (arg_SOURCE OR arg_CONFIG))
    message(FATAL_ERROR "tlc_add_library(${name}) takes one SOURCE or one CONFIG, and only the documented keywords")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "tlc_add_library needs C among the project's languages")
  endif()

  get_filename_component(input "${arg_SOURCE}${arg_CONFIG}" ABSOLUTE)
  set(flags "${input}")
  if(arg_CONFIG)
    list(PREPEND flags --config)
  endif()
  list(TRANSFORM arg_ENTRY PREPEND --entry=)
  list(TRANSFORM arg_FUNCTION PREPEND --name=)
  list(TRANSFORM arg_BINDINGS PREPEND -D)
  list(TRANSFORM arg_TARGETS PREPEND --target=)
  foreach(path IN LISTS arg_IMPORT_PATHS)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND flags -I "${path}")
  endforeach()

  set(c_flags "${CMAKE_C_FLAGS}")
  if(CMAKE_SYSROOT)
    string(APPEND c_flags " \"--sysroot=${CMAKE_SYSROOT}\"")
  endif()
  if(CMAKE_C_COMPILER_TARGET)
    string(APPEND c_flags " --target=${CMAKE_C_COMPILER_TARGET}")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.tlc")
  set(stem "${folder}/${name}")
  add_custom_command(
    OUTPUT "${stem}.o" "${stem}.h"
    COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
    COMMAND ${CMAKE_COMMAND} -E env "CC=\"${CMAKE_C_COMPILER}\"" "CFLAGS=${c_flags}" $<TARGET_FILE:tlc::tlc> ${flags}
            ${arg_ENTRY} ${arg_FUNCTION} ${arg_BINDINGS} ${arg_TARGETS} ${arg_OPTIONS} -o "${stem}.o" -MF "${stem}.d"
    DEPENDS "${input}" tlc::tlc
    DEPFILE "${stem}.d"
    COMMENT "Compiling kernels ${name}"
    VERBATIM)

  set(kind STATIC)
  if(arg_SHARED)
    set(kind SHARED)
  endif()
  find_package(Threads REQUIRED)
  add_library(${name} ${kind} "${stem}.o" "${stem}.h")
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads m)
endfunction()
