fusescope_layer(kernel DEPENDS analysis)
