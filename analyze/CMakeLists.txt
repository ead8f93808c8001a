hb_layer(analyze)
target_link_libraries(hb_analyze PUBLIC hb_core)

foreach(kind css js)
  set(input ${CMAKE_CURRENT_SOURCE_DIR}/report/html/page.${kind})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/page_${kind}.c)
  set(script ${CMAKE_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(OUTPUT ${output} DEPENDS ${input} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DSYMBOL=hb_page_${kind} -DOUTPUT=${output} -P ${script})
  target_sources(hb_analyze PRIVATE ${output})
endforeach()
