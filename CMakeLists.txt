cmake_minimum_required(VERSION 3.25)
project(Fusescope VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -fno-semantic-interposition)
# GCC 12 reports faults that are not there inside std::string, std::optional and Abseil's containers.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Qt6 6.4 REQUIRED COMPONENTS Svg Test Widgets)
find_package(Threads REQUIRED)

# Builds the current directory as the library fusescope_<name>. Its headers are reachable only through a link
# made for that library, so including a layer that is not among DEPENDS fails the build.
function(fusescope_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "DEPENDS;USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${path} SYMBOLIC)

  add_library(fusescope_${name} STATIC ${sources} CMakeLists.txt)
  set_target_properties(fusescope_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(fusescope_${name} PUBLIC ${include_root})
  list(TRANSFORM layer_DEPENDS PREPEND fusescope_)
  target_link_libraries(fusescope_${name} PUBLIC ${layer_DEPENDS} PRIVATE ${layer_USES})
endfunction()

add_subdirectory(engine)
add_subdirectory(app)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
