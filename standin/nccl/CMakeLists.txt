# In a folder of its own, so that only the programs that ask for it get it.
add_library(standin_nccl SHARED nccl.c)
set_target_properties(standin_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2 SKIP_BUILD_RPATH ON)
target_link_libraries(standin_nccl PRIVATE standin)
