add_executable(krerun
  main.c
  audit.c auditor.c documents.c keygen.c log_source.c log_walk.c pack.c publish.c remote.c
  request.c status.c status_view.c submit.c verify.c)
target_link_libraries(krerun PRIVATE krerun_kernels krerun_http)
