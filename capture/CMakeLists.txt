hb_layer(capture)
target_link_libraries(hb_capture PUBLIC hb_core PRIVATE PkgConfig::TRACEFS PkgConfig::TRACEEVENT
                                                        Threads::Threads)
