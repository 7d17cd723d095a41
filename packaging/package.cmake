# What a build adds when it is given to others: notices, and the tarball that `cpack` makes.
set(CULENS_LICENCES "" CACHE PATH "A folder with the licences of what is linked in")
set(CULENS_PLATFORM linux-x86_64 CACHE STRING "For the tarball's name")

if(CULENS_LICENCES)
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/THIRD-PARTY.md DESTINATION share/doc/culens)
  install(DIRECTORY ${CULENS_LICENCES}/ DESTINATION share/doc/culens/licences)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME culens-${PROJECT_VERSION}-${CULENS_PLATFORM})
set(CPACK_STRIP_FILES ON)
# CPack's own would take in every build folder. The sdist serves.
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
