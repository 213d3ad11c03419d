fusescope_layer(analysis DEPENDS hlo)
