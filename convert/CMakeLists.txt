hb_layer(convert)
target_link_libraries(hb_convert PUBLIC hb_core PRIVATE hb_proto PkgConfig::TRACEEVENT
                      PkgConfig::SQLITE PkgConfig::EXPAT)
