fusescope_layer(kernel DEPENDS analysis USES nlohmann_json::nlohmann_json)

# The files of resources/devices become rows of {name, text} in device_files.inc.
file(GLOB device_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/devices/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_files})
set(device_rows "")
foreach(path IN LISTS device_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND device_rows "{\"${name}\", R\"file(${text})file\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/device_files.inc CONTENT "@device_rows@" @ONLY)
target_include_directories(fusescope_kernel PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
