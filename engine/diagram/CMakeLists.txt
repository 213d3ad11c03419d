fusescope_layer(diagram DEPENDS trace)
