# Never installed, and in no program's RUNPATH: only LD_LIBRARY_PATH brings it in.
file(GLOB SOURCES CONFIGURE_DEPENDS *.c)
add_library(standin SHARED ${SOURCES} ../api/generated/tables.c)
set_target_properties(standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET hidden)
# Like the driver, it calls and hands out its own functions, whatever is preloaded.
target_link_options(standin PRIVATE LINKER:-Bsymbolic)
target_link_libraries(standin PRIVATE Threads::Threads)

add_subdirectory(cudnn)
add_subdirectory(cupti)
add_subdirectory(nccl)

# A program that runs on whichever libcuda.so.1 the loader finds.
function(add_cuda_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE standin Threads::Threads)
  # So that its stacks name files as the checkout does.
  target_compile_options(${name} PRIVATE -ffile-prefix-map=${CMAKE_CURRENT_BINARY_DIR}=.)
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

add_cuda_program(saxpy ../examples/saxpy.c)
add_cuda_program(leaky ../examples/leaky.c)
