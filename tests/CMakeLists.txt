foreach(program arguments changes failures faults last_calls lives hot_path resources patterns heap overflow marathon)
  add_cuda_program(${program} programs/${program}.c)
endforeach()
add_cuda_program(timed programs/timed.c)
target_link_libraries(timed PRIVATE ${CMAKE_DL_LIBS})
add_cuda_program(scribbler programs/scribbler.c)
add_cuda_program(captures programs/captures.c)
add_cuda_program(autotuner programs/autotuner.c)
target_link_libraries(lives PRIVATE rt)
# Else the compiler drops an allocation that nothing reads.
target_compile_options(heap PRIVATE -fno-builtin)
add_cuda_program(convolutions programs/convolutions.c programs/convolutions_plans.c
                 programs/convolutions_leaks.c programs/convolutions_logging.c)
target_link_libraries(convolutions PRIVATE standin_cudnn)
add_cuda_program(limits programs/limits.c)
target_link_libraries(limits PRIVATE standin_cudnn)
add_cuda_program(ranks programs/ranks.c)
target_link_libraries(ranks PRIVATE standin_nccl)
add_executable(resolve programs/resolve.c)
target_link_libraries(resolve PRIVATE core)
add_executable(trim programs/trim.c ../src/cli/trimmer.c)
target_link_libraries(trim PRIVATE core)

# Only this program is C++. Its flags are fixed, because tests look for its lines and inlining.
enable_language(CXX)
add_cuda_program(engine programs/engine.cpp)
get_target_property(ENGINE_OPTIONS engine COMPILE_OPTIONS)
list(REMOVE_ITEM ENGINE_OPTIONS -Wstrict-prototypes)
set_target_properties(engine PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON
                      COMPILE_OPTIONS "${ENGINE_OPTIONS};-g;-O2")

add_cuda_program(asking programs/asking.c)
target_link_libraries(asking PRIVATE libculens)
add_cuda_program(safe_search programs/safe_search.c)
target_link_libraries(safe_search PRIVATE libculens standin_cudnn)

# `make test` installs cmocka; `make` and `make demo` do without.
find_library(CMOCKA cmocka)
if(CMOCKA)
  file(GLOB UNITS CONFIGURE_DEPENDS unit/*.c)
  foreach(source ${UNITS})
    get_filename_component(name ${source} NAME_WE)
    add_executable(unit_${name} ${source})
    target_link_libraries(unit_${name} PRIVATE core ${CMOCKA})
  endforeach()
  target_sources(unit_embed_json PRIVATE ../src/embed/json.c)
  # These compile libculens in, so that it gets the sanitizers, and export a made-up cuDNN to it.
  file(GLOB EMBED_SOURCES CONFIGURE_DEPENDS ../src/embed/*.c)
  foreach(unit unit_embed_log unit_embed_search)
    target_sources(${unit} PRIVATE ${EMBED_SOURCES})
    set_target_properties(${unit} PROPERTIES ENABLE_EXPORTS ON)
  endforeach()
endif()

file(GLOB PYTHON_SOURCES CONFIGURE_DEPENDS ../src/agent/python*.c)
add_library(python_probe MODULE programs/python_probe.c ${PYTHON_SOURCES} ../src/agent/objects.c
            ../src/agent/peek.c)
target_compile_options(python_probe PRIVATE -fno-builtin-malloc -fno-builtin-free)
target_link_libraries(python_probe PRIVATE ${CMAKE_DL_LIBS})
