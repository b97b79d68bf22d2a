hexane_library(bundle
  SOURCES
    draft_table.cpp embedding_table.cpp files.cpp function_set.cpp manifest.cpp manifest_checks.cpp manifest_file.cpp manifest_v1.cpp
    ports.cpp recording.cpp stage.cpp
  USES hexane_base)
set_source_files_properties(embedding_table.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
