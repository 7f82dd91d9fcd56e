add_library(krerun_storage STATIC database.c facts_database.c)
target_link_libraries(krerun_storage PUBLIC krerun_protocol PRIVATE PkgConfig::sqlite3)
