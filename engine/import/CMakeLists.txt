fusescope_layer(import DEPENDS trace)
