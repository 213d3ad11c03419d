fusescope_layer(runtime DEPENDS codegen trace)
