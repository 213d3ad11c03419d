fusescope_layer(cli DEPENDS base hlo kernel trace options runtime import pipeline worker compare workspace advice export report
  USES CLI11::CLI11)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS FUSESCOPE_VERSION="${PROJECT_VERSION}"
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS -O0)  # CLI11 is slow to optimise, and runs once.

add_executable(fusescope-cli main.cpp)
target_link_libraries(fusescope-cli PRIVATE fusescope_allocator fusescope_headers fusescope_cli)
add_dependencies(fusescope-cli fusescope-layout)
