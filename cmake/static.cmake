# Makes PROGRAM need nothing but a kernel. scripts/package learns from the map whose notices to ship.
#
# glibc warns at link time of each function that would load NSS or other modules when run, so
# warnings are errors. SQLite and libtraceevent name dlopen() for plugins that we never ask for.
# Segments are aligned for kernels with 64 KiB pages, as on many Kunpeng servers.
function(hb_link_statically program)
  target_sources(${program} PRIVATE $<TARGET_OBJECTS:hb_no_dlopen>)
  target_link_options(${program} PRIVATE -static-pie
    LINKER:--fatal-warnings,--wrap=dlopen,--gc-sections,-z,max-page-size=65536,-z,relro,-z,now
    LINKER:-Map=${CMAKE_BINARY_DIR}/${program}.map)
endfunction()
