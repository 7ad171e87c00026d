include(CMakePackageConfigHelpers)

# The program looks for its jobs and templates in ../share/reelmark, so these folders are fixed.
set(package_folder lib/cmake/reelmark)
add_library(reelmark_all INTERFACE)
target_link_libraries(reelmark_all INTERFACE reelmark_app)
set_target_properties(reelmark_all PROPERTIES EXPORT_NAME reelmark)
set_target_properties(reelmark PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
get_property(components GLOBAL PROPERTY reelmark_components)

install(TARGETS reelmark DESTINATION bin)
install(TARGETS reelmark_all reelmark_base ${components} EXPORT targets DESTINATION lib)
install(EXPORT targets NAMESPACE reelmark:: FILE reelmarkTargets.cmake DESTINATION ${package_folder})
install(DIRECTORY include/reelmark DESTINATION include)
install(DIRECTORY jobs slurm src/report/templates DESTINATION share/reelmark USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs DESTINATION share/doc/reelmark)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/reelmark)
install(FILES tools/packaging/completion.bash DESTINATION share/bash-completion/completions RENAME reelmark)

configure_file(tools/cmake/reelmarkConfig.cmake.in package/reelmarkConfig.cmake @ONLY)
write_basic_package_version_file(package/reelmarkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})
install(FILES tools/cmake/Dependencies.cmake tools/cmake/FindLibTorch.cmake tools/cmake/package_folder.cpp
  DESTINATION ${package_folder})

# The programs in the build folder find the same files there.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/reelmark)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/jobs ${PROJECT_BINARY_DIR}/share/reelmark/jobs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/report/templates ${PROJECT_BINARY_DIR}/share/reelmark/templates SYMBOLIC)
