# Tests spend far longer compiling than running.
add_compile_options(-O0)
add_compile_definitions(QT_NO_KEYWORDS)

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
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen TIMEOUT 600)
endfunction()

foreach(layer hlo analysis kernel trace fusion passes codegen runtime import diagram pipeline cli)
  fusescope_test(${layer} fusescope_${layer} fusescope_test_main)
endforeach()
