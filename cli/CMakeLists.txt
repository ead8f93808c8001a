# The fuzz targets run the commands too.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(hb_cli STATIC ${sources})
hb_expose_headers(hb_cli cli)
target_link_libraries(hb_cli PUBLIC hb_capture hb_convert hb_analyze)

add_executable(hbtrace main.c)
target_link_libraries(hbtrace PRIVATE hb_cli)
set_target_properties(hbtrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
