# The whole runtime and the parts of the compiler that have unit tests, under ASan and UBSan.
hexane_linked_libraries(libraries hexane::runtime)
list(APPEND libraries hexane_corpus hexane_compress hexane_compile hexane_measure)
# ASan reports a null pointer too. With GCC, calling its checks compiles faster than inlining them.
hexane_instrument(asan LIBRARIES ${libraries}
  OPTIONS -fsanitize=address,undefined -fno-sanitize=null,vptr -fno-sanitize-recover=all
          $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)

# hexane_sanitized_program(PATH TARGET...) links the targets' own objects with the instrumented libraries, as PATH in
# the build's sanitized/. That folder is laid out as the build is, so the Python tests take it as their HEXANE_BUILD.
function(hexane_sanitized_program path)
  cmake_path(GET path FILENAME name)
  cmake_path(GET path PARENT_PATH directory)
  set(program sanitized_${name})
  # Where several objects define a template, the first wins, so the instrumented ones come first.
  add_executable(${program} $<TARGET_PROPERTY:asan_objects,INTERFACE_SOURCES>)
  target_link_libraries(${program} PRIVATE asan_objects ${libraries})
  foreach(target ${ARGN})
    target_link_libraries(${program} PRIVATE $<TARGET_OBJECTS:${target}> $<TARGET_PROPERTY:${target},LINK_LIBRARIES>)
  endforeach()
  set_target_properties(${program} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sanitized/${directory})
  add_dependencies(sanitized ${program})
endfunction()

add_custom_target(sanitized)
get_property(unit_tests GLOBAL PROPERTY HEXANE_UNIT_TESTS)
hexane_sanitized_program(tests/unit_tests ${unit_tests})
hexane_sanitized_program(tests/text_tool text_tool)
hexane_sanitized_program(tests/session_tool session_tool)
hexane_sanitized_program(tests/draft_tool draft_tool)
hexane_sanitized_program(tests/tree_tool tree_tool)
hexane_sanitized_program(hexane hexane_commands)

add_test(NAME sanitized COMMAND sanitized_unit_tests --gtest_brief=1)
# It is the longest test, so it starts first.
set_tests_properties(sanitized PROPERTIES LABELS sanitized COST 1000)
