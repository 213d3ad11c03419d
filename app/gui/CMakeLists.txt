fusescope_layer(gui DEPENDS views PCH widgets)
set_target_properties(fusescope_gui PROPERTIES AUTOMOC ON)
target_compile_options(fusescope_gui PRIVATE $<$<CONFIG:Release>:-O1>)

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/examples/*.hlo)
qt_add_resources(fusescope_gui examples PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources FILES ${examples})

add_executable(fusescope main.cpp)
target_link_libraries(fusescope PRIVATE fusescope_gui)
target_compile_definitions(fusescope PRIVATE FUSESCOPE_VERSION="${PROJECT_VERSION}")
add_dependencies(fusescope fusescope-layout)
