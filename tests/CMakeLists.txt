# Tests spend far longer compiling than running.
add_compile_options(-O0)
# Qt adds -fPIC to executables too, and -fPIE beside it would not match the precompiled header.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
# Qt Test would also define each directory's path, which nothing reads and no shared header could match.
set_property(TARGET Qt6::Test PROPERTY INTERFACE_COMPILE_DEFINITIONS QT_TESTLIB_LIB)
fusescope_precompile(tests HEADERS QTest QtWidgets USES Qt6::Test Qt6::Widgets)

add_subdirectory(bench)
add_subdirectory(support)
add_subdirectory(docs)
add_subdirectory(fuzz)
add_subdirectory(mock_cuda)

# Builds tests/<name>/*.cpp as the Qt Test binary test_<name>, beside the programs that it starts.
function(fusescope_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(test_${name} ${sources})
  set_target_properties(test_${name} PROPERTIES AUTOMOC ON)
  fusescope_unite(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE fusescope_test_support ${ARGN})
  target_precompile_headers(test_${name} REUSE_FROM fusescope_pch_tests)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
    ENVIRONMENT "QT_QPA_PLATFORM=offscreen;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache")
endfunction()

foreach(layer base hlo kernel codegen runtime diagram overview export cli)
  fusescope_test(${layer} fusescope_${layer} fusescope_test_main)
endforeach()
fusescope_test(workspace fusescope_export fusescope_test_main)
fusescope_test(xla fusescope_export fusescope_test_main)
fusescope_test(advice fusescope_export fusescope_test_main)
fusescope_test(api fusescope_engine fusescope_test_main)
fusescope_test(import fusescope_explain fusescope_import fusescope_test_main)
fusescope_test(pipeline fusescope_compare fusescope_import fusescope_test_main)
fusescope_test(memory fusescope_compare fusescope_import fusescope_test_main)
fusescope_test(cpu fusescope_allocator fusescope_compare fusescope_import fusescope_test_main)
fusescope_test(gpu fusescope_allocator fusescope_compare fusescope_import fusescope_test_main fusescope_mock_cuda)
# A report is laid out by the program beside the one that writes it.
set_target_properties(test_export PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_export fusescope-layout)

fusescope_test(gui fusescope_gui)
# The library's own source, since one process cannot hold both it and a second copy of the engine.
target_sources(test_gui PRIVATE ${PROJECT_SOURCE_DIR}/engine/api/program.cpp)
target_include_directories(test_gui PRIVATE ${PROJECT_BINARY_DIR}/include)
foreach(name advice cli export gpu gui workspace xla)
  add_dependencies(test_${name} fusescope-cli)
endforeach()

add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run.sh ${PROJECT_BINARY_DIR})
set_tests_properties(python PROPERTIES TIMEOUT 900)

add_executable(bench_window EXCLUDE_FROM_ALL bench/window/main.cpp)
target_link_libraries(bench_window PRIVATE fusescope_allocator fusescope_headers Qt6::Widgets fusescope_gui)
add_dependencies(bench_window fusescope-layout)

# The example heuristic, built as a user would build it. The target is only there for the linter to find its flags.
set(example ${PROJECT_SOURCE_DIR}/docs/example-heuristic)
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_executable(example-heuristic EXCLUDE_FROM_ALL ${example}/main.cpp)
target_link_libraries(example-heuristic PRIVATE fusescope_engine)
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component library --prefix ${prefix})
add_test(NAME example-heuristic COMMAND ${CMAKE_CTEST_COMMAND}
  --build-and-test ${example} ${CMAKE_CURRENT_BINARY_DIR}/example --build-generator ${CMAKE_GENERATOR}
  --build-options -DCMAKE_PREFIX_PATH=${prefix} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
  --test-command example-heuristic ${PROJECT_SOURCE_DIR}/resources/examples/softmax.hlo)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(example-heuristic PROPERTIES
  FIXTURES_REQUIRED installed PASS_REGULAR_EXPRESSION "single-users: [1-9] kernels")

# For ./dev sanitize. It compiles the pool again, so that nothing else needs ThreadSanitizer.
add_executable(pool_races EXCLUDE_FROM_ALL races/pool_races.cpp ${PROJECT_SOURCE_DIR}/engine/runtime/thread_pool.cpp
  ${PROJECT_SOURCE_DIR}/engine/runtime/program/task_board.cpp ${PROJECT_SOURCE_DIR}/engine/runtime/program/borrowed_threads.cpp)
target_include_directories(pool_races PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(pool_races PRIVATE -O1 -g -fsanitize=thread)
target_link_libraries(pool_races PRIVATE absl::function_ref Threads::Threads -fsanitize=thread)
