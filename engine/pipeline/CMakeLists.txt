fusescope_layer(pipeline DEPENDS import passes runtime)
