hb_layer(core)
target_link_libraries(hb_core PUBLIC PkgConfig::ZLIB PkgConfig::ZSTD Threads::Threads m)
