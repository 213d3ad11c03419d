cmake_minimum_required(VERSION 3.25)
project(Fusescope VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -fno-semantic-interposition)
# GCC 12 reports faults that are not there inside std::string, std::optional and Abseil's containers.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-maybe-uninitialized;-Wno-restrict;-Wno-stringop-overflow>")

add_compile_definitions(QT_NO_KEYWORDS)  # Qt's `emit` macro breaks LLVM's headers.

# jaxlib brings its own protoc and Abseil into a conda environment, and they do not go with the system's libraries.
string(FIND "${CMAKE_CXX_COMPILER}" "$ENV{CONDA_PREFIX}" compiler_in_conda)
if(NOT compiler_in_conda EQUAL 0 AND NOT DEFINED ENV{CONDA_BUILD} AND NOT DEFINED ENV{CMAKE_PREFIX_PATH})
  list(APPEND CMAKE_IGNORE_PREFIX_PATH $ENV{CONDA_PREFIX})
  list(APPEND CMAKE_IGNORE_PATH $ENV{CONDA_PREFIX}/bin)
endif()

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
add_compile_options(${CMAKE_THREAD_LIBS_INIT})  # For all, or a precompiled header would not match those that use threads.

# Parsing library headers is half of a clean build. Targets share one of these through REUSE_FROM fusescope_pch_<name>;
# a source with flags of its own sets SKIP_PRECOMPILE_HEADERS.
function(fusescope_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 pch "" "" "HEADERS;USES")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(fusescope_pch_${name} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(fusescope_pch_${name} PUBLIC ${pch_USES})
  list(APPEND pch_HEADERS
    algorithm chrono cmath functional map memory numeric optional ranges set stop_token string variant vector
    absl/container/flat_hash_map.h absl/container/flat_hash_set.h absl/container/inlined_vector.h
    absl/functional/function_ref.h absl/status/statusor.h absl/strings/str_cat.h absl/strings/str_format.h
    absl/strings/str_join.h absl/strings/str_split.h absl/types/span.h)
  list(TRANSFORM pch_HEADERS REPLACE "(.+)" "<\\1>")
  target_precompile_headers(fusescope_pch_${name} PRIVATE ${pch_HEADERS})
endfunction()

fusescope_precompile(engine)
option(FUSESCOPE_WINDOW "Build the window, which needs Qt, and the tests and installed files" ON)
if(FUSESCOPE_WINDOW)
  find_package(Qt6 6.4 REQUIRED COMPONENTS Svg Test Widgets)
  fusescope_precompile(widgets HEADERS QtWidgets USES Qt6::Widgets)
endif()

# Compiles each folder as one unit, since most of a file's time goes on templates that its neighbours use too.
# Names private to a file must therefore differ within its folder.
option(FUSESCOPE_UNITY "Compile each folder as one unit" ON)
function(fusescope_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FUSESCOPE_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Builds the current directory as the library fusescope_<name>. Its headers are reachable only through a link
# made for that library, which is not passed on, so including a layer that is not among DEPENDS fails the build.
function(fusescope_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "PCH" "DEPENDS;USES")
  if(NOT layer_PCH)
    set(layer_PCH engine)
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${path} SYMBOLIC)

  add_library(fusescope_${name} STATIC ${sources} CMakeLists.txt)
  set_target_properties(fusescope_${name} PROPERTIES LINKER_LANGUAGE CXX)
  fusescope_unite(fusescope_${name} ${sources})
  target_include_directories(fusescope_${name} PUBLIC ${include_root})
  target_precompile_headers(fusescope_${name} REUSE_FROM fusescope_pch_${layer_PCH})
  list(TRANSFORM layer_DEPENDS PREPEND fusescope_)
  target_link_libraries(fusescope_${name} PRIVATE ${layer_DEPENDS} ${layer_USES})
endfunction()

# For a main() or a test, which stand above the layers and may include any of them.
add_library(fusescope_headers INTERFACE)
target_include_directories(fusescope_headers INTERFACE ${PROJECT_SOURCE_DIR})

include(GNUInstallDirs)
add_subdirectory(engine)
add_subdirectory(app)
if(FUSESCOPE_WINDOW)
  add_subdirectory(views)
  add_subdirectory(packaging)
  include(CTest)
endif()
if(FUSESCOPE_WINDOW AND BUILD_TESTING)
  add_subdirectory(tests)
endif()
