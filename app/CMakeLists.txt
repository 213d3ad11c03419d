# For programs only: a library must leave its host's malloc alone, and a sanitizer has its own.
add_library(fusescope_allocator OBJECT allocator.cpp)
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET GLOBAL jemalloc)
  target_link_libraries(fusescope_allocator PUBLIC PkgConfig::jemalloc)
endif()

add_subdirectory(cli)
add_subdirectory(worker)
if(FUSESCOPE_WINDOW)
  add_subdirectory(gui)
endif()
add_subdirectory(python)
