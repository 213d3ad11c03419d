fusescope_layer(gui DEPENDS base hlo kernel trace diff options fusion import pipeline xla worker explain compare diagram
  workspace advice overview export views USES Qt6::Widgets PCH widgets)
set_target_properties(fusescope_gui PROPERTIES AUTOMOC ON)
target_compile_options(fusescope_gui PRIVATE $<$<CONFIG:Release>:-O1>)

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/examples/*.hlo)
qt_add_resources(fusescope_gui examples PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources FILES ${examples})

add_executable(fusescope main.cpp)
target_link_libraries(fusescope PRIVATE fusescope_allocator fusescope_headers fusescope_gui Qt6::Widgets)
target_compile_definitions(fusescope PRIVATE FUSESCOPE_VERSION="${PROJECT_VERSION}")
add_dependencies(fusescope fusescope-layout)
