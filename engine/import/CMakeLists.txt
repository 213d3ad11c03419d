fusescope_layer(import DEPENDS system trace)
