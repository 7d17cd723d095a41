# In a folder of its own, where the agent looks for it last.
add_library(standin_cupti SHARED cupti.c)
set_target_properties(standin_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13 SKIP_BUILD_RPATH ON)
target_link_options(standin_cupti PRIVATE LINKER:-Bsymbolic)
target_link_libraries(standin_cupti PRIVATE standin Threads::Threads)
