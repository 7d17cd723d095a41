include(CMakePackageConfigHelpers)

file(GLOB SOURCES CONFIGURE_DEPENDS *.c)
set(SYMBOLS ${CMAKE_CURRENT_SOURCE_DIR}/culens.map)
add_library(libculens SHARED ${SOURCES})
set_target_properties(libculens PROPERTIES OUTPUT_NAME culens EXPORT_NAME culens SOVERSION 1
                      C_VISIBILITY_PRESET hidden LINK_DEPENDS ${SYMBOLS}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_include_directories(libculens INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:include>)
target_link_libraries(libculens PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# now: a first push must not enter the loader. nodelete: cuDNN may keep our callback for ever.
target_link_options(libculens PRIVATE LINKER:--version-script=${SYMBOLS}
                    LINKER:-z,now,-z,nodelete,-z,defs,--as-needed)
if(CULENS_SANITIZE)
  # Python and Julia cannot load a sanitizer's runtime late. The unit tests have the full ones.
  target_compile_options(libculens PRIVATE -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

configure_file(culens.pc.in culens.pc @ONLY)
write_basic_package_version_file(culens-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS libculens EXPORT culens LIBRARY DESTINATION lib)
install(EXPORT culens NAMESPACE culens:: FILE culens-targets.cmake DESTINATION lib/cmake/culens)
install(FILES culens-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/culens-config-version.cmake
        DESTINATION lib/cmake/culens)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/culens.pc DESTINATION lib/pkgconfig)
install(FILES ${PROJECT_SOURCE_DIR}/include/culens.h DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/man3 DESTINATION share/man)
