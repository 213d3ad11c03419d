fusescope_layer(trace DEPENDS kernel)
