hb_layer(core)
