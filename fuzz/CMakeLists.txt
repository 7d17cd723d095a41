# Each NAME.c here becomes fuzz_NAME. With libFuzzer's instrumentation it fuzzes. In any other build
# it only replays the files that it is given, which is how the tests keep old findings mended.
file(GLOB SUPPORT_SOURCES CONFIGURE_DEPENDS support/*.c)
set(AGENT_PARSERS code_image.c compiler_log.c cudnn_destination.c cudnn_log.c peek.c python_source.c)
list(TRANSFORM AGENT_PARSERS PREPEND ../src/agent/)
add_library(fuzzing STATIC ${SUPPORT_SOURCES} ${AGENT_PARSERS} ../src/embed/json.c
            "$<FILTER:$<TARGET_OBJECTS:culens>,EXCLUDE,/main[.]c[.]o$>")
add_dependencies(fuzzing culens)
target_link_libraries(fuzzing PUBLIC core)
# See support/files.c and support/commands.c.
foreach(function open fopen text_flush)
  target_link_options(fuzzing PUBLIC LINKER:--wrap=${function},--undefined=__wrap_${function})
endforeach()

add_executable(fuzzing_thin tools/thin.c)
target_link_libraries(fuzzing_thin PRIVATE fuzzing)
add_library(fuzzing_replay OBJECT tools/replay.c)
target_link_libraries(fuzzing_replay PUBLIC core)
add_custom_target(fuzzers DEPENDS fuzzing_thin)

file(GLOB TARGET_SOURCES CONFIGURE_DEPENDS *.c)
foreach(source ${TARGET_SOURCES})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzzing)
  if(CULENS_SANITIZE MATCHES fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzzing_replay)
  endif()
  add_dependencies(fuzzers fuzz_${name})
endforeach()
