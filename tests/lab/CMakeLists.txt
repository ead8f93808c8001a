file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(hblab ${sources})
# Only hb_core: the lab judges the analysis, so it must share none of it.
target_link_libraries(hblab PRIVATE hb_core Threads::Threads)
set_target_properties(hblab PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
