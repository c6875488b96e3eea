add_library(tlcOptions INTERFACE)
target_include_directories(tlcOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
# Contraction is off so that constant folding and the executor round alike on every host.
target_compile_options(tlcOptions INTERFACE -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
                       -Wno-deprecated-declarations -ffp-contract=off)
# GCC 12 finds overlapping copies in the library's own `"text" + string`, where there are none.
target_compile_options(tlcOptions INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

if(TLC_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr -fno-sanitize-recover=all)
  # The library's assertions catch an index past a vector's size but within its capacity, and an empty optional.
  target_compile_options(tlcOptions INTERFACE ${sanitizers} -O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(tlcOptions INTERFACE ${sanitizers})
endif()

# Standard headers alone: a file that lacks one of these includes still builds here, and may not elsewhere.
if(TLC_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT standard.cpp CONTENT "")
  add_library(tlcStandard OBJECT ${PROJECT_BINARY_DIR}/standard.cpp)
  target_link_libraries(tlcStandard PRIVATE tlcOptions)
  target_precompile_headers(tlcStandard PRIVATE <algorithm> <array> <atomic> <cmath> <deque> <filesystem> <functional>
                            <map> <memory> <mutex> <numeric> <optional> <set> <span> <string> <unordered_map>
                            <unordered_set> <variant> <vector>)
endif()

function(tlc_reuse_headers target)
  if(TLC_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM tlcStandard)
  endif()
endfunction()

# tlc_library(Name SOURCES ... [PUBLIC layers...] [PRIVATE layers...] [LINK other libraries...])
function(tlc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE;LINK")
  list(TRANSFORM arg_PUBLIC PREPEND tlc)
  list(TRANSFORM arg_PRIVATE PREPEND tlc)
  add_library(tlc${name} STATIC ${arg_SOURCES})
  target_link_libraries(tlc${name} PUBLIC tlcOptions ${arg_PUBLIC} PRIVATE ${arg_PRIVATE} ${arg_LINK})
  tlc_reuse_headers(tlc${name})
endfunction()

# tlc_unit_test(Name SOURCES ... LAYERS ... [LINK other libraries...]): one doctest program.
function(tlc_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LAYERS;LINK")
  list(TRANSFORM arg_LAYERS PREPEND tlc)
  add_executable(test${name} ${arg_SOURCES})
  set_target_properties(test${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  target_link_libraries(test${name} PRIVATE tlcTestMain ${arg_LAYERS} ${arg_LINK})
  tlc_reuse_headers(test${name})
  add_test(NAME unit.${name} COMMAND test${name})
endfunction()
