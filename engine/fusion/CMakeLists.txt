fusescope_layer(fusion DEPENDS trace)
