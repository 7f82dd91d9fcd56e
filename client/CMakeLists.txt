# What decides a capture's plan, apart so that it can be tested from recorded traces.
add_library(krerun_plan_builder STATIC
  capture/arguments.c capture/builder.c capture/order.c capture/places.c capture/trace.c)
target_link_libraries(krerun_plan_builder PUBLIC krerun_protocol)

# A coordinator that has lost entries reads a log too.
add_library(krerun_log_reader STATIC log_source.c log_walk.c)
target_link_libraries(krerun_log_reader PUBLIC krerun_protocol krerun_http)

add_executable(krerun
  main.c
  audit.c audit_memory.c audit_report.c auditor.c entry_batches.c excerpt.c
  bind.c bundle_options.c capture.c capture/capturing.c capture/indexed_run.c
  capture/python.c capture/replay.c capture/submission.c define.c documents.c export.c keygen.c
  note.c operations.c pack.c predict.c predict_sources.c publish.c remote.c
  request.c search.c status.c status_view.c submit.c verify.c)
target_link_libraries(krerun PRIVATE krerun_plan_builder krerun_kernels krerun_storage krerun_log_reader)
foreach(module __init__ __main__ addresses allocations common contents recording submission tensors tuning)
  embed_text(krerun python_${module} capture/krerun_capture/${module}.py)
endforeach()

add_subdirectory(capture/recorder)
