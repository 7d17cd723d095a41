# In a folder of its own, so that LD_LIBRARY_PATH can pair the stand-in driver with either cuDNN.
file(GLOB SOURCES CONFIGURE_DEPENDS *.c)
add_library(standin_cudnn SHARED ${SOURCES})
set(EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(standin_cudnn PROPERTIES OUTPUT_NAME cudnn SOVERSION 9
                      C_VISIBILITY_PRESET hidden LINK_DEPENDS ${EXPORTS})
target_link_options(standin_cudnn PRIVATE LINKER:-Bsymbolic,-z,defs,--version-script=${EXPORTS})
target_link_libraries(standin_cudnn PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
