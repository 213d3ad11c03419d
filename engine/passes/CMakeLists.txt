fusescope_layer(passes DEPENDS fusion)
