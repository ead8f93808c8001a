hb_layer(analyze)
target_link_libraries(hb_analyze PUBLIC hb_core)
