add_executable(thread-times thread_times.c)
target_link_libraries(thread-times PRIVATE hb_convert)

add_executable(ping-pong ping_pong.c)
target_link_libraries(ping-pong PRIVATE Threads::Threads)

add_executable(rename-flood rename_flood.c)

set_target_properties(thread-times ping-pong rename-flood
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_executable(profile-spans profile_spans.c)
target_link_libraries(profile-spans PRIVATE hb_convert)
set_target_properties(profile-spans PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_library(interfere MODULE interfere.c)
add_library(old-splice MODULE old_splice.c)
target_compile_options(old-splice PRIVATE -U_FORTIFY_SOURCE)
foreach(shim interfere old-splice)
  set_target_properties(${shim} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
  # Preloaded, it would bring a second copy of the sanitizers' runtime.
  target_compile_options(${shim} PRIVATE -fno-sanitize=all)
  target_link_options(${shim} PRIVATE -fno-sanitize=all)
endforeach()

add_executable(list-hosts list_hosts.c)
target_link_libraries(list-hosts PRIVATE hb_convert)
set_target_properties(list-hosts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_executable(make-trace make_trace.c made_trace.c)
target_link_libraries(make-trace PRIVATE hb_core)
add_executable(kbuffer-loop kbuffer_loop.c)
target_link_libraries(kbuffer-loop PRIVATE PkgConfig::TRACEEVENT)
set_target_properties(make-trace kbuffer-loop
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_executable(bare-sqlite bare_sqlite.c)
target_link_libraries(bare-sqlite PRIVATE hb_core PkgConfig::SQLITE)
set_target_properties(bare-sqlite PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
