# Tests spend far longer compiling than running.
add_compile_options(-O0)
# Qt adds -fPIC to executables too, and -fPIE beside it would not match the precompiled header.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
# Qt Test would also define each directory's path, which nothing reads and no shared header could match.
set_property(TARGET Qt6::Test PROPERTY INTERFACE_COMPILE_DEFINITIONS QT_TESTLIB_LIB)
fusescope_precompile(tests HEADERS QTest QtWidgets USES Qt6::Test Qt6::Widgets)

add_subdirectory(support)

# Builds tests/<name>/*.cpp as the Qt Test binary test_<name>.
function(fusescope_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test_${name} ${sources})
  set_target_properties(test_${name} PROPERTIES AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(test_${name} PRIVATE fusescope_test_support ${ARGN})
  target_precompile_headers(test_${name} REUSE_FROM fusescope_pch_tests)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen TIMEOUT 600)
endfunction()

foreach(layer hlo analysis kernel trace fusion passes codegen runtime import diagram pipeline export cli)
  fusescope_test(${layer} fusescope_${layer} fusescope_test_main)
endforeach()
