# One program holds every target, and the commands with their main() renamed. With HB_LIBFUZZER,
# libFuzzer feeds it; otherwise mutator.c does.
set_source_files_properties(${CMAKE_SOURCE_DIR}/cli/main.c PROPERTIES
                            COMPILE_OPTIONS "-Dmain=hbtrace_main;-Wno-missing-prototypes")
set_source_files_properties(${CMAKE_SOURCE_DIR}/core/summary.c TARGET_DIRECTORY hb_core PROPERTIES
                            COMPILE_DEFINITIONS $<$<BOOL:${HB_LIBFUZZER}>:HB_IS_FUZZING=true>)
add_executable(hbfuzz ${CMAKE_SOURCE_DIR}/cli/main.c command.c entry.c json.c options.c scratch.c
                      state.c targets.c)
target_link_libraries(hbfuzz PRIVATE hb_cli PkgConfig::YAJL)
set_target_properties(hbfuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
if(NOT HB_SANITIZE)
  set_target_properties(hbfuzz PROPERTIES EXCLUDE_FROM_ALL ON) # it would see little
endif()
if(HB_LIBFUZZER)
  target_link_options(hbfuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(hbfuzz PRIVATE mutator.c)
endif()
