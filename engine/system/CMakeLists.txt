fusescope_layer(system DEPENDS hlo)
