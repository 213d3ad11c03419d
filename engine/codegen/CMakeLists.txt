fusescope_layer(codegen DEPENDS kernel)
