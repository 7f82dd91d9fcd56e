add_library(krerun_keys STATIC envelope.c key.c key_file.c signed_note.c)
target_link_libraries(krerun_keys PUBLIC krerun_base)
